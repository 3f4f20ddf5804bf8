package jetstream

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
)

// ErrDeposed means that the log no longer ends where its writer left it.
var ErrDeposed = errors.New("another node has taken over the log")

// The two codes by which JetStream says that an append does not follow the sequence it names.
const (
	codeWrongSequence         = js.JSErrCodeStreamWrongLastSequence
	codeWrongSequenceConstant = js.ErrorCode(10164)
)

// A pipeline publishes a writer's records. One goroutine at a time uses it.
type pipeline struct {
	stream *Stream
	epoch  uint64
	// last is the sequence of the latest confirmed record.
	last uint64

	inbox        string
	replies      chan *nats.Msg
	subscription *nats.Subscription
	// tokens counts publications. Each has its number in its reply subject.
	tokens uint64
	// early has the replies that overtook an earlier one.
	early  map[uint64]*nats.Msg
	timer  *time.Timer
	buffer []byte
}

func newPipeline(s *Stream, epoch uint64) (p *pipeline, err error) {
	p = &pipeline{
		stream: s, epoch: epoch, last: epoch, inbox: s.conn.NewInbox() + ".",
		replies: make(chan *nats.Msg, 16*window), early: map[uint64]*nats.Msg{}, timer: time.NewTimer(0),
	}
	p.subscription, err = s.conn.ChanSubscribe(p.inbox+"*", p.replies)
	return p, err
}

// write stores records, and gives each its sequence and epoch. It takes confirmations
// strictly in order and stops at the first failure, because one behind a failure
// means nothing. The pipeline is then of no more use.
func (p *pipeline) write(records []record) error {
	deadline := time.Now().Add(p.stream.options.Timeout)
	for sent, confirmed := 0, 0; confirmed < len(records); {
		for ; sent < min(confirmed+window, len(records)); sent++ {
			if err := p.publish(records[sent], p.last+uint64(sent-confirmed)); err != nil {
				return err
			}
		}
		stored, err := p.await(p.tokens+1-uint64(sent-confirmed), deadline)
		switch {
		case errors.Is(err, nats.ErrNoResponders) && time.Now().Before(deadline):
			// No replica was leading. The outcome is known: this record was not
			// stored, and so neither were those that had to follow it.
			time.Sleep(retryDelay / 10)
			sent = confirmed
			clear(p.early)
		case err != nil:
			return err
		case fenced && stored != p.last+1:
			return ErrDeposed
		default:
			records[confirmed].sequence, records[confirmed].epoch, p.last = stored, p.epoch, stored
			confirmed++
			deadline = time.Now().Add(p.stream.options.Timeout)
		}
	}
	return nil
}

func (p *pipeline) publish(r record, after uint64) error {
	r.sequence, r.epoch = after+1, p.epoch
	p.buffer = r.encode(p.buffer)
	p.tokens++
	m := nats.Msg{Subject: p.stream.subject(r.kind.subject()), Reply: p.inbox + strconv.FormatUint(p.tokens, 10), Data: p.buffer}
	if fenced {
		m.Header = nats.Header{js.ExpectedLastSeqHeader: {strconv.FormatUint(after, 10)}}
	}
	return p.stream.conn.PublishMsg(&m)
}

// await returns the sequence at which a publication was stored.
func (p *pipeline) await(token uint64, deadline time.Time) (uint64, error) {
	p.timer.Reset(time.Until(deadline))
	defer p.timer.Stop()
	for p.early[token] == nil {
		select {
		case reply := <-p.replies:
			if n, _ := strconv.ParseUint(strings.TrimPrefix(reply.Subject, p.inbox), 10, 64); n >= token {
				p.early[n] = reply
			}
		case <-p.timer.C:
			return 0, fmt.Errorf("a majority of the replicas did not confirm a write within %v", p.stream.options.Timeout)
		}
	}
	defer delete(p.early, token)
	return decodeAck(p.early[token])
}

func decodeAck(reply *nats.Msg) (uint64, error) {
	if len(reply.Data) == 0 && reply.Header.Get("Status") == "503" {
		return 0, nats.ErrNoResponders
	}
	var ack js.PubAck
	err := decodeReply(reply.Data, &ack)
	if e, ok := errors.AsType[*js.APIError](err); ok && (e.ErrorCode == codeWrongSequence || e.ErrorCode == codeWrongSequenceConstant) {
		return 0, ErrDeposed
	}
	return ack.Sequence, err
}
