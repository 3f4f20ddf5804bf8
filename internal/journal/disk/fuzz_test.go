package disk_test

import (
	"encoding/binary"
	"hash/crc32"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/journal/disk"
)

// FuzzOpen overwrites part of a segment, and the manifest's positions under a valid
// checksum. The log may refuse to open, but yields no batch that it was not given.
func FuzzOpen(f *testing.F) {
	f.Add([]byte{}, []byte{}, uint8(0))
	f.Add([]byte{19, 0, 0, 0, 1}, []byte{0xff, 0xff, 0xff, 0xff}, uint8(27))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 1}, []byte("garbage"), uint8(40))
	f.Add([]byte{0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff}, []byte{}, uint8(0))

	f.Fuzz(func(t *testing.T, positions, blocks []byte, offset uint8) {
		texts := []string{"one", "two", "three"}
		fs, _ := killed(t, texts...)
		fs.Damage(manifest, func(data []byte) []byte {
			copy(data[20:44], positions)
			binary.LittleEndian.PutUint32(data[124:], crc32.Checksum(data[:124], crc32.MakeTable(crc32.Castagnoli)))
			return data
		})
		fs.Damage(firstSegment, func(data []byte) []byte {
			copy(data[offset:], blocks)
			return data
		})
		log, err := disk.Open(fs, "data", disk.Options{SegmentBytes: small.SegmentBytes, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			return
		}
		for batch, err := range log.Scan(0) {
			if err != nil {
				break // as recovery does
			}
			require.Contains(t, texts, string(batch.Data))
		}
		require.NoError(t, log.Close())
	})
}
