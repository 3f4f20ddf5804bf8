package disk

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// Options tune a log. Zero values are the defaults.
type Options struct {
	// StoreBytes bounds the log's files, and is at least [MinStoreBytes]. By default
	// only the disk does.
	StoreBytes int64
	// ScratchBytes bounds the files of non-persistent messages. The default is 8 GiB.
	ScratchBytes int64
	// MinFreeBytes is the free space on the disk below which new messages are refused.
	// The default is 256 MiB, or an eighth of a smaller disk.
	MinFreeBytes int64
	// SegmentBytes is the size that segments grow to, from 128 KiB to 1 GiB. The
	// default is 16 MiB, or less for a small store or disk.
	SegmentBytes int64
	// ReadOnly opens a log that must exist, and changes nothing in it.
	ReadOnly bool
	// Log hears of a trimmed write. The default is [slog.Default].
	Log *slog.Logger
}

// MinStoreBytes is the smallest limit that leaves room beside the reserve.
const MinStoreBytes = 2 << 20

const (
	minSegmentBytes     = 128 << 10
	defaultSegmentBytes = 16 << 20
	maxSegmentBytes     = 1 << 30
	// segmentsPerStore keeps the reserve a small part of a small store.
	segmentsPerStore    = 32
	defaultMinFreeBytes = 256 << 20
	defaultScratchBytes = 8 << 30

	temporarySuffix = ".tmp"
)

var errReadOnly = errors.New("the journal is open for reading only")

func (o Options) withDefaults(volume vfs.Space) Options {
	fitting := min(cmp.Or(o.StoreBytes, volume.TotalBytes), volume.TotalBytes) / segmentsPerStore
	o.SegmentBytes = min(max(cmp.Or(o.SegmentBytes, min(defaultSegmentBytes, fitting)), minSegmentBytes), maxSegmentBytes)
	o.MinFreeBytes = cmp.Or(o.MinFreeBytes, min(defaultMinFreeBytes, volume.TotalBytes/8))
	o.ScratchBytes = cmp.Or(o.ScratchBytes, defaultScratchBytes)
	o.Log = cmp.Or(o.Log, slog.Default())
	return o
}

// Open locks the log in dir, and creates it if there is none. Damage to batches
// does not fail Open: reading reports it, and no file is changed because of it.
func Open(fs vfs.FS, dir string, o Options) (*Log, error) {
	if o.StoreBytes != 0 && o.StoreBytes < MinStoreBytes {
		return nil, fmt.Errorf("a store limit of %d bytes is too small; allow at least %d", o.StoreBytes, MinStoreBytes)
	}
	l := &Log{segmentSet: segmentSet{fs: fs, dir: dir, suffix: ".segment"}, options: o, refusal: errReadOnly}
	l.scratch = newScratch(l)
	if err := l.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("open data directory %s: %w", dir, err), l.Close())
	}
	return l, nil
}

func (l *Log) open() error {
	sizes, err := l.enter()
	if err != nil {
		return err
	}
	volume, err := l.fs.Space(l.dir)
	if err != nil {
		return err
	}
	l.options = l.options.withDefaults(volume)
	files := l.among(sizes)
	if err := l.openManifest(sizes, len(files) > 0); err != nil {
		return err
	}
	if at := l.manifest.synced; int64(at.Offset()) > l.manifest.capacity {
		return l.damage(at, "the manifest has it end past its size")
	}
	l.salt, l.end = l.manifest.salt, l.manifest.synced
	l.marked.Store(uint64(l.manifest.mark))
	for _, file := range files {
		if file.Number <= l.end.Segment() {
			l.segments = append(l.segments, file)
		}
	}
	t, err := l.findEnd()
	if err != nil || l.options.ReadOnly {
		return err
	}
	if t.damage != nil {
		l.refusal = t.damage
		return nil
	}
	if err := l.repair(t); err != nil {
		return err
	}
	if err := l.tidy(sizes, files[len(l.segments):]); err != nil {
		return err
	}
	l.refusal = nil
	return nil
}

// enter locks the directory and lists it.
func (l *Log) enter() (sizes map[string]int64, err error) {
	if !l.options.ReadOnly {
		err = l.fs.MakeDir(l.dir)
	} else if sizes, err = l.fs.List(l.dir); err == nil && sizes[manifestName] == 0 && len(l.among(sizes)) == 0 {
		err = errors.New("it holds no journal")
	}
	if err != nil {
		return nil, err
	}
	if l.lock, err = l.fs.Lock(filepath.Join(l.dir, "lock")); errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%w; stop the broker that uses it, or choose another directory", err)
	} else if err != nil {
		return nil, err
	}
	return l.fs.List(l.dir)
}

func (l *Log) openManifest(sizes map[string]int64, hasSegments bool) (err error) {
	path := filepath.Join(l.dir, manifestName)
	if _, found := sizes[manifestName]; !found {
		if hasSegments {
			return &journal.DamageError{File: path, Problem: "the file is missing"}
		}
		if err := l.createManifest(path); err != nil {
			return err
		}
	}
	open := l.fs.Edit
	if l.options.ReadOnly {
		open = l.fs.Open
	}
	if l.manifestFile, err = open(path); err == nil {
		l.manifest, err = readManifest(l.manifestFile, path)
	}
	return err
}

func (l *Log) createManifest(path string) error {
	file, err := l.fs.Create(path + temporarySuffix)
	if err != nil {
		return err
	}
	page := manifest{salt: newSalt()}.encode()
	if err := errors.Join(writeDurably(file, slices.Concat(page, page), 0), file.Close()); err != nil {
		return err
	}
	return l.fs.Rename(path+temporarySuffix, path)
}

func newSalt() uint64 {
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // It never fails.
	return order.Uint64(salt[:])
}

// A tail is the end of the last segment as a crash left it.
type tail struct {
	// vouched is the offset up to which the segment is known to have been synced.
	vouched uint32
	// debris is the end of what an interrupted write left after the last sound block.
	debris uint32
	damage error
}

// findEnd moves l.end past the blocks written since the manifest was.
func (l *Log) findEnd() (tail, error) {
	segment := l.end.Segment()
	t := tail{vouched: l.end.Offset()}
	if segment == 0 {
		return t, nil
	}
	c, err := l.openCursor(l.end)
	if _, missing := errors.AsType[*journal.DamageError](err); missing {
		l.truncated, t.damage = err, err
		return t, nil
	} else if err != nil {
		return t, err
	}
	defer c.close()

	end := t.vouched
	for b, sound := c.at(end); sound && !b.seals(); b, sound = c.at(end) {
		end, t.vouched = b.end(), max(t.vouched, b.synced)
	}
	if t.debris = end; c.tagged(end, 1) {
		t.debris += headerBytes
	}
	for b, sound := c.search(end); sound; b, sound = c.search(b.end()) {
		t.debris, t.vouched = b.end(), max(t.vouched, b.synced)
	}
	l.end = journal.At(segment, end)
	if t.vouched > end {
		t.damage, l.end = l.unsound(c, l.end), journal.At(segment, t.debris)
	} else if t.debris > end {
		l.torn = fmt.Sprintf("the last write, in %s at offset %d, is incomplete: "+
			"a crash cut it short before it was confirmed, or it was confirmed and has been damaged since", l.path(segment), end)
	}
	if size := l.segments[len(l.segments)-1].Bytes; size < l.manifest.capacity {
		l.truncated = l.damage(journal.At(segment, uint32(size)), "the file is cut short")
		t.damage = l.truncated
	}
	return t, c.err
}

// repair makes durable all that Open has read, and erases what it could not.
//
// Readable is not yet durable after a killed process, and after a failed sync even
// another sync will not make it so. So what nothing vouches for is written again.
func (l *Log) repair(t tail) (err error) {
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	if l.end == 0 {
		return l.manifest.write(l.manifestFile)
	}
	if l.file, err = l.fs.Edit(l.path(l.end.Segment())); err != nil {
		return err
	}
	l.tag = tagOf(l.salt, l.end.Segment())
	if l.torn != "" {
		l.options.Log.Warn("trimming the journal", "cause", l.torn)
	}
	data := make([]byte, t.debris-t.vouched)
	if _, err := l.file.ReadAt(data[:l.end.Offset()-t.vouched], int64(t.vouched)); err != nil {
		return err
	}
	if err := writeDurably(l.file, data, int64(t.vouched)); err != nil {
		return err
	}
	l.manifest.synced = l.end
	return l.manifest.write(l.manifestFile)
}

// tidy adopts the spares that are in order, and removes all other leftovers.
func (l *Log) tidy(sizes map[string]int64, spares []journal.Segment) error {
	var leftovers []string
	l.nextNumber = l.end.Segment() + 1
	for _, spare := range spares {
		if spare.Number == l.nextNumber && spare.Bytes >= minSegmentBytes {
			l.spares = append(l.spares, spare)
			l.nextNumber++
		} else {
			leftovers = append(leftovers, l.path(spare.Number))
		}
	}
	for _, segment := range l.scratch.among(sizes) {
		leftovers = append(leftovers, l.scratch.path(segment.Number))
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if strings.HasPrefix(name, sparePrefix) && strings.HasSuffix(name, temporarySuffix) {
			leftovers = append(leftovers, filepath.Join(l.dir, name))
		}
	}
	for _, path := range leftovers {
		if err := l.fs.Remove(path); err != nil {
			return err
		}
	}
	return nil
}
