package disk

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tidings-mq/tidings/internal/journal"
)

// Space implements [journal.Store].
func (l *Log) Space() (journal.Space, error) {
	total, vacant := l.usage()
	_, spareBytes, _ := l.spareState()
	space, err := l.diskSpace(total + spareBytes)
	if limit := l.options.StoreBytes; limit != 0 {
		reserve := (maxSpares + 1) * l.options.SegmentBytes
		if free := limit - min(reserve, limit/2) - (total - vacant); free < space.FreeBytes {
			space.FreeBytes = free
			space.Full = fmt.Errorf("%w: the store on disk in %s has reached its limit of %s; consume or purge messages, or raise the limit",
				journal.ErrFull, l.dir, humanize.IBytes(uint64(limit)))
		}
	}
	return space, err
}

// diskSpace returns the room that the disk alone would leave.
func (l *Log) diskSpace(usedBytes int64) (journal.Space, error) {
	volume, err := l.fs.Space(l.dir)
	return journal.Space{
		UsedBytes: usedBytes,
		FreeBytes: volume.FreeBytes - l.options.MinFreeBytes,
		Full: fmt.Errorf("%w: the disk that holds %s is down to its last %s; free some space, or consume or purge messages",
			journal.ErrFull, l.dir, humanize.IBytes(uint64(l.options.MinFreeBytes))),
	}, err
}
