package exchange

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings-mq/tidings/internal/pack"
)

// overNATS sends a letter as one request for each part that fits a NATS message:
//
//	request   the letter's random number, the part's offset, whether it is the last, the part
//	reply     whether it failed, and then the error's text or, after the last part, the answer
type overNATS struct {
	conn   *nats.Conn
	prefix string
}

// OverNATS returns a transport that reaches each engine at the subject prefix.NAME.
func OverNATS(conn *nats.Conn, prefix string) Transport { return &overNATS{conn, prefix} }

var (
	errNotActive = errors.New("it is not active on any node that this one reaches")
	errNoAnswer  = errors.New("it does not answer")
	errPartLost  = errors.New("a part of the letter was lost")
)

func (t *overNATS) Call(ctx context.Context, engine string, letter []byte) ([]byte, error) {
	const headerBytes, leastPartBytes = 32, 1 << 10
	id, partBytes := rand.Uint64(), max(int(t.conn.MaxPayload())-headerBytes, leastPartBytes)
	for offset := 0; ; offset += partBytes {
		part := letter[offset:min(offset+partBytes, len(letter))]
		last := offset+len(part) == len(letter)
		request := make(pack.Writer, 0, headerBytes+len(part)).Uint(id).Uint(uint64(offset)).Bool(last)
		answer, err := t.request(ctx, engine, append(request, part...))
		if err != nil || last {
			return answer, err
		}
	}
}

func (t *overNATS) request(ctx context.Context, engine string, data []byte) ([]byte, error) {
	reply, err := t.conn.RequestWithContext(ctx, t.prefix+"."+engine, data)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, errNotActive
	case errors.Is(err, context.DeadlineExceeded):
		return nil, errNoAnswer
	case err != nil:
		return nil, err
	}
	r := pack.NewReader(reply.Data)
	if failed := r.Bool(); failed {
		return nil, errors.New(string(r.Rest()))
	}
	return r.Rest(), r.Err()
}

func (t *overNATS) Serve(ctx context.Context, engine string, handle Handler) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	s := &server{ctx: ctx, handle: handle, partial: map[uint64]*partialLetter{}}
	subscription, err := t.conn.Subscribe(t.prefix+"."+engine, s.take)
	if err != nil {
		cancel()
		return nil, err
	}
	return func() {
		_ = subscription.Unsubscribe() // It fails only if the connection has closed, which ends it too.
		s.mu.Lock()
		cancel()
		s.mu.Unlock()
		s.handling.Wait()
	}, nil
}

// A server puts letters together, and answers each on a goroutine of its own.
type server struct {
	ctx      context.Context
	handle   Handler
	handling sync.WaitGroup

	// mu guards partial, and keeps a handler from starting once ctx has ended.
	mu      sync.Mutex
	partial map[uint64]*partialLetter
}

type partialLetter struct {
	data   []byte
	grewAt time.Time
}

func (s *server) take(request *nats.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	letter, whole, err := s.assemble(pack.NewReader(request.Data))
	if !whole {
		respond(request, nil, err)
		return
	}
	s.handling.Go(func() {
		ctx, cancel := context.WithTimeout(s.ctx, timeout(letter))
		defer cancel()
		answer, err := s.handle(ctx, letter)
		respond(request, answer, err)
	})
}

func (s *server) assemble(r *pack.Reader) (letter []byte, whole bool, err error) {
	const abandoned = 10 * time.Second
	id, offset, last, letter := r.Uint(), r.Uint(), r.Bool(), r.Rest()
	if p := s.partial[id]; p != nil && offset == uint64(len(p.data)) {
		letter = append(p.data, letter...)
	} else if offset != 0 || r.Err() != nil {
		return nil, false, errPartLost
	}
	for other, p := range s.partial {
		if other == id || time.Since(p.grewAt) > abandoned {
			delete(s.partial, other)
		}
	}
	if !last {
		s.partial[id] = &partialLetter{letter, time.Now()}
	}
	return letter, last, nil
}

func respond(request *nats.Msg, answer []byte, err error) {
	if err != nil {
		answer = []byte(err.Error())
	}
	_ = request.Respond(append(pack.Writer(nil).Bool(err != nil), answer...)) // The caller tries again.
}
