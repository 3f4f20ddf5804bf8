package jetstream

import (
	"context"
	"errors"
)

// Usurp takes the log whether or not its writer is alive.
func (s *Stream) Usurp(ctx context.Context) (*Log, error) {
	for {
		info, err := s.info(ctx)
		if err != nil {
			return nil, err
		}
		// Guessing a little ahead lets the fence land among appends in flight.
		for ahead := range uint64(2 * window) {
			if epoch, err := s.fence(ctx, info.State.LastSeq+ahead); err == nil {
				return s.begin(ctx, epoch)
			} else if !errors.Is(err, errTaken) {
				return nil, err
			}
		}
	}
}
