package disk_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/journal/journaltest"
	"github.com/tidings-mq/tidings/internal/vfs"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

var (
	small        = disk.Options{SegmentBytes: 128 << 10}
	firstSegment = filepath.Join("data", "0000000001.segment")
	manifest     = filepath.Join("data", "manifest")
)

func TestKeepsTheContract(t *testing.T) {
	for name, fs := range map[string]vfs.FS{"real files": vfs.OS, "simulated files": simfs.New()} {
		t.Run(name, func(t *testing.T) {
			journaltest.Run(t, func(t *testing.T) journaltest.Opener {
				t.Helper()
				dir := t.TempDir()
				return func() (journal.Log, error) { return disk.Open(fs, dir, small) }
			})
		})
	}
}

func TestTheDirectoryIsLockedAndPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	log, err := disk.Open(vfs.OS, dir, small)
	require.NoError(t, err)
	_, err = disk.Open(vfs.OS, dir, small)
	require.ErrorIs(t, err, vfs.ErrLocked)
	require.ErrorContains(t, err, dir)
	require.NoError(t, log.Close())
	log, err = disk.Open(vfs.OS, dir, small)
	require.NoError(t, err)
	require.NoError(t, log.Close())

	if runtime.GOOS != "windows" {
		for path, mode := range map[string]os.FileMode{dir: 0o700, filepath.Join(dir, "manifest"): 0o600} {
			info, err := os.Stat(path)
			require.NoError(t, err)
			require.Equal(t, mode, info.Mode().Perm())
		}
	}
}

// killed returns the files of a process that died after one append for each text.
func killed(t *testing.T, texts ...string) (*simfs.FS, []journal.Position) {
	t.Helper()
	fs := simfs.New()
	log, err := disk.Open(fs, "data", small)
	require.NoError(t, err)
	var positions []journal.Position
	for _, text := range texts {
		at, err := log.Append([][]byte{[]byte(text)})
		require.NoError(t, err)
		positions = append(positions, at...)
	}
	fs.Kill()
	return fs, positions
}

func flip(fs *simfs.FS, path string, offset uint32) {
	fs.Damage(path, func(data []byte) []byte {
		data[offset] ^= 4
		return data
	})
}

func scan(t *testing.T, fs *simfs.FS, o disk.Options) (texts []string, damage []*journal.DamageError) {
	t.Helper()
	log, err := disk.Open(fs, "data", o)
	require.NoError(t, err)
	for batch, err := range log.Scan(0) {
		if err == nil {
			texts = append(texts, string(batch.Data))
			continue
		}
		damage = append(damage, nil)
		require.ErrorAs(t, err, &damage[len(damage)-1])
	}
	require.NoError(t, log.Close())
	return texts, damage
}

func TestABadBatchThatALaterOneVouchesForIsDamage(t *testing.T) {
	for offset := range uint32(16 + len("two")) {
		fs, positions := killed(t, "one", "two", "three")
		flip(fs, firstSegment, positions[1].Offset()+offset)
		for range 2 { // The first open must not have hidden it.
			texts, damage := scan(t, fs, small)
			require.Equal(t, []string{"one", "three"}, texts)
			require.Len(t, damage, 1)
			require.Equal(t, firstSegment, damage[0].File)
			require.Equal(t, positions[1], damage[0].Position)
		}
	}
}

func TestABadFinalBatchIsTrimmedAndReported(t *testing.T) {
	for offset := range uint32(16 + len("two")) {
		fs, positions := killed(t, "one", "two")
		flip(fs, firstSegment, positions[1].Offset()+offset)
		var logged bytes.Buffer
		texts, damage := scan(t, fs, disk.Options{Log: slog.New(slog.NewTextHandler(&logged, nil))})
		require.Equal(t, []string{"one"}, texts)
		require.Empty(t, damage)
		require.Contains(t, logged.String(), "0000000001.segment at offset 19")
	}
}

func TestABadFinalBatchAfterACleanStopIsDamage(t *testing.T) {
	fs, positions := killed(t, "one", "two")
	scan(t, fs, small)
	flip(fs, firstSegment, positions[1].Offset()+17)
	_, damage := scan(t, fs, small)
	require.Len(t, damage, 1)
}

func TestATrimmedWriteNeverComesBack(t *testing.T) {
	fs := simfs.New()
	for _, texts := range [][]string{{"lost", "intact"}, {"anew"}} {
		log, err := disk.Open(fs, "data", disk.Options{Log: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		var batches [][]byte
		for _, text := range texts {
			batches = append(batches, []byte(text))
		}
		_, err = log.Append(batches)
		require.NoError(t, err)
		fs.Kill()
		if len(texts) > 1 {
			flip(fs, firstSegment, 17)
		}
	}
	texts, _ := scan(t, fs, small)
	require.Equal(t, []string{"anew"}, texts)
}

func TestALastSegmentThatIsCutOrMissingIsDamage(t *testing.T) {
	fs, positions := killed(t, "one", "two")
	fs.Damage(firstSegment, func(data []byte) []byte { return data[:positions[1].Offset()] })
	_, damage := scan(t, fs, small)
	require.Len(t, damage, 1)
	require.ErrorContains(t, damage[0], "cut short")

	require.NoError(t, fs.Remove(firstSegment))
	_, damage = scan(t, fs, small)
	require.Len(t, damage, 1)
	require.ErrorContains(t, damage[0], "missing")
}

func TestTheManifestHasASecondCopy(t *testing.T) {
	fs, _ := killed(t, "one")
	flip(fs, manifest, 20)
	texts, _ := scan(t, fs, small)
	require.Equal(t, []string{"one"}, texts)

	var damage *journal.DamageError
	flip(fs, manifest, 20)
	flip(fs, manifest, 4096+20)
	_, err := disk.Open(fs, "data", small)
	require.ErrorAs(t, err, &damage)
	require.NoError(t, fs.Remove(manifest))
	_, err = disk.Open(fs, "data", small)
	require.ErrorAs(t, err, &damage)
}

func TestANewerFormatIsRefused(t *testing.T) {
	fs, _ := killed(t, "one")
	fs.Damage(manifest, func(data []byte) []byte {
		for page := range slices.Chunk(data, 4096) {
			binary.LittleEndian.PutUint32(page[8:], journal.FormatVersion+1)
			binary.LittleEndian.PutUint32(page[124:], crc32.Checksum(page[:124], crc32.MakeTable(crc32.Castagnoli)))
		}
		return data
	})
	_, err := disk.Open(fs, "data", small)
	require.ErrorIs(t, err, journal.ErrNewerFormat)
}

func TestReadOnlyChangesNothing(t *testing.T) {
	fs, positions := killed(t, "one", "two")
	flip(fs, firstSegment, positions[1].Offset()+17)
	fs.Inject(func(op simfs.Op, _ string) error {
		require.Equal(t, simfs.Read, op)
		return nil
	})
	texts, _ := scan(t, fs, disk.Options{ReadOnly: true, Log: slog.New(slog.DiscardHandler)})
	require.Equal(t, []string{"one"}, texts)
	_, err := disk.Open(fs, "elsewhere", disk.Options{ReadOnly: true})
	require.ErrorContains(t, err, "holds no journal")
}

func TestSegmentsMadeInAHurryHoldTheLargestBatch(t *testing.T) {
	fs := simfs.New()
	for range 6 {
		log, err := disk.Open(fs, "data", small)
		require.NoError(t, err)
		for range 3 {
			at, err := log.Append([][]byte{make([]byte, log.Traits().BatchBytes)})
			require.NoError(t, err)
			require.NoError(t, log.Mark(at[0]))
		}
		require.NoError(t, log.Close())
	}
}
