package listener

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/tidings-mq/tidings"
)

// A Handler handles one message. If it returns nil, the acknowledgement and all
// that it gave to [Send] are committed together. If it returns an error or
// panics, nothing is sent and the message is tried again.
type Handler func(ctx context.Context, m *tidings.Message) error

// A Codec turns values into messages and back.
type Codec[T any] interface {
	Encode(value T) (*tidings.Message, error)
	Decode(m *tidings.Message) (T, error)
}

// JSON carries a value as a text message, which any JMS application can read.
type JSON[T any] struct{}

// Encode implements [Codec].
func (JSON[T]) Encode(value T) (*tidings.Message, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return &tidings.Message{Kind: tidings.BodyText, Body: body, ContentType: "application/json"}, nil
}

// Decode implements [Codec].
func (JSON[T]) Decode(m *tidings.Message) (value T, err error) {
	err = json.Unmarshal(m.Body, &value)
	return value, err
}

// Typed makes a Handler of a function of decoded values. A message that cannot
// be decoded fails as [Permanent].
func Typed[T any](codec Codec[T], handle func(context.Context, T) error) Handler {
	return func(ctx context.Context, m *tidings.Message) error {
		value, err := codec.Decode(m)
		if err != nil {
			return Permanent(fmt.Errorf("decode as %T: %w", value, err))
		}
		return handle(ctx, value)
	}
}

// Func is [Typed] with the [JSON] codec.
func Func[T any](handle func(context.Context, T) error) Handler { return Typed(JSON[T]{}, handle) }

// Permanent marks an error that another attempt would not mend, so that the
// message is dead-lettered without one. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// ErrNoHandler is returned for a context that is not that of a running handler.
var ErrNoHandler = errors.New("listener: the context is not that of a running handler")

// Received returns the message that ctx's handler was called for, or nil outside a handler.
func Received(ctx context.Context) *tidings.Message {
	if j := jobOf(ctx); j != nil {
		return &j.delivery.Message
	}
	return nil
}

// Send adds a copy of m to the transaction of ctx's handler. It leaves only if the
// handler succeeds, and a refusal by the broker then fails the handled message.
func Send(ctx context.Context, to tidings.Destination, m *tidings.Message) error {
	return jobOf(ctx).add(func(j *job) { j.sends = append(j.sends, send{to, m.Clone()}) })
}

// Reply is [Send] for the answer to the message being handled.
func Reply(ctx context.Context, answer *tidings.Message) error {
	request := Received(ctx)
	if request == nil {
		return ErrNoHandler
	}
	if request.ReplyTo.IsZero() {
		return Permanent(fmt.Errorf("message %s has no reply-to destination", request.ID))
	}
	return Send(ctx, request.ReplyTo, answer.InReplyTo(request))
}

// BeforeCommit holds back the commit of ctx's handler until wait returns, and
// fails the message if wait does. The next message is handled meanwhile, which
// lets a handler pipeline work outside the transaction.
func BeforeCommit(ctx context.Context, wait func(context.Context) error) error {
	return jobOf(ctx).add(func(j *job) { j.waits = append(j.waits, wait) })
}

// A job is one attempt at one message, and the context its handler runs in.
//
// A handler's sends wait here and not in the broker's transaction. One transaction
// can therefore carry many jobs and yet leave out exactly those that failed.
type job struct {
	context.Context
	container *Container
	delivery  *tidings.Delivery
	// These are copies, since the handler may change its message.
	group      string
	deliveries int

	// The lock guards the rest until the handler returns. Then the committer owns it.
	mutex sync.Mutex
	ended bool
	sends []send
	waits []func(context.Context) error
	err   error
}

type send struct {
	to      tidings.Destination
	message *tidings.Message
}

type jobKey struct{}

func jobOf(ctx context.Context) *job {
	j, _ := ctx.Value(jobKey{}).(*job)
	return j
}

func (j *job) Value(key any) any {
	if key == (jobKey{}) {
		return j
	}
	return j.Context.Value(key)
}

func (j *job) add(change func(*job)) error {
	if j == nil {
		return ErrNoHandler
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.ended {
		return ErrNoHandler
	}
	change(j)
	return nil
}

func (j *job) end(err error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.ended, j.err = true, err
}
