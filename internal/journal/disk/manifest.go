package disk

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/vfs"
)

const (
	manifestName  = "manifest"
	manifestMagic = "TIDINGS\n"
	// copyBytes is the size of each of the manifest's two copies: a page of its own,
	// so that writing one never disturbs the other.
	copyBytes = 4096
	// checkedBytes of a copy come before its checksum, in every version of the format.
	checkedBytes = 124
)

// A manifest is what cannot be learnt from the segments, or checked against them alone.
type manifest struct {
	salt uint64
	// synced lies in the last segment, and the log is durable up to it.
	synced journal.Position
	// capacity is the size of the last segment.
	capacity int64
	mark     journal.Position
}

func (m manifest) encode() []byte {
	data := order.AppendUint32([]byte(manifestMagic), journal.FormatVersion)
	for _, field := range []uint64{m.salt, uint64(m.synced), uint64(m.capacity), uint64(m.mark)} {
		data = order.AppendUint64(data, field)
	}
	page := make([]byte, copyBytes)
	copy(page, data)
	order.PutUint32(page[checkedBytes:], crc32.Checksum(page[:checkedBytes], castagnoli))
	return page
}

// write overwrites the copies one after the other, so that one is always sound.
func (m manifest) write(file vfs.File) error {
	page := m.encode()
	for _, offset := range []int64{0, copyBytes} {
		if err := writeDurably(file, page, offset); err != nil {
			return err
		}
	}
	return nil
}

// readManifest returns the first sound copy.
func readManifest(file vfs.File, path string) (manifest, error) {
	data := make([]byte, 2*copyBytes)
	if _, err := file.ReadAt(data, 0); err != nil && !errors.Is(err, io.EOF) {
		return manifest{}, err
	}
	for _, page := range [][]byte{data[:copyBytes], data[copyBytes:]} {
		fields, found := bytes.CutPrefix(page, []byte(manifestMagic))
		if !found || order.Uint32(page[checkedBytes:]) != crc32.Checksum(page[:checkedBytes], castagnoli) {
			continue
		}
		if version := order.Uint32(fields); version > journal.FormatVersion {
			return manifest{}, fmt.Errorf("%s: %w: it has format %d, and this version reads up to %d; upgrade Tidings",
				path, journal.ErrNewerFormat, version, journal.FormatVersion)
		}
		return manifest{
			salt: order.Uint64(fields[4:]), synced: journal.Position(order.Uint64(fields[12:])),
			capacity: int64(order.Uint64(fields[20:])), mark: journal.Position(order.Uint64(fields[28:])),
		}, nil
	}
	return manifest{}, &journal.DamageError{File: path, Problem: "both copies fail their checksums"}
}

func writeDurably(file vfs.File, data []byte, offset int64) error {
	if _, err := file.WriteAt(data, offset); err != nil {
		return err
	}
	return file.Sync()
}
