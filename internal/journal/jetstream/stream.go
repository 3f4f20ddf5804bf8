// Package jetstream keeps a journal's log in a replicated NATS JetStream stream.
// A batch is confirmed once a majority of the replicas has synced it.
//
// One node at a time writes. Each append names the sequence that it must follow, and
// at most four are in flight. A node takes the log with a fence, four records stored
// as one, which jumps past every sequence that the last writer can still be expecting.
// The fence's last sequence is the new writer's epoch. Clocks decide only when a
// takeover is tried, never whether it is safe.
//
// An append whose outcome is unknown is never sent again: the log fails, and whoever
// fences it next reads what became of that append. Each stream message is a record:
//
//	checksum  4 bytes, CRC-32C of the rest
//	kind      1 byte
//	sequence  8 bytes, where the writer meant it to be
//	epoch     8 bytes
//	body
//
// A replica that lacks a record, or has a bad one, is not believed, and another is
// asked. docs/storage.md describes the bodies.
package jetstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/wait"
)

const (
	// Replicas is the number of copies of a log.
	Replicas = 3
	// window is the number of appends in flight, and of records in a fence. It is
	// part of the format: a shorter fence would not stop a writer with a longer window.
	window = 4

	streamPrefix = "tidings-"
	formatKey    = "tidings-format"

	// requestTimeout is short because JetStream leaves requests unanswered during an election.
	requestTimeout = time.Second
	retryDelay     = 50 * time.Millisecond
)

// Options describe one node's access to one engine's log.
type Options struct {
	Engine, Node string
	// Server names the NATS server that runs inside this node, if one does. The
	// writer has it lead the stream, which saves a hop.
	Server string
	// MayLead, if set, is false of a server whose replica is known to be damaged.
	MayLead func(server string) bool
	// ScratchDirectory is for this log alone.
	ScratchDirectory string
	// Limits has the limits of the store and of the scratch files.
	Limits disk.Options
	// ReplicaSpace, if set, gives the room on the fullest replica. It must be quick.
	ReplicaSpace func() journal.Space
	// Seed, if set, is the journal that a new log is to start from.
	Seed Seed
	// Silence is how long a writer may go unheard before the log is taken from it.
	// The default is 4 s, which is the least that JetStream waits for its own leader.
	Silence time.Duration
	// Timeout is how long an append may go unconfirmed. The default is 4 s.
	Timeout time.Duration
	Log     *slog.Logger
}

// A Stream is an engine's log as any node sees it. Its methods are goroutine-safe.
type Stream struct {
	conn    *nats.Conn
	api     js.JetStream
	options Options
	name    string
	// attempted is the epoch of the latest fence sent from here whose writer is not running.
	attempted atomic.Uint64
}

// New does no I/O, except to tell other nodes of a seed.
func New(conn *nats.Conn, o Options) *Stream {
	o.Silence, o.Timeout = cmp.Or(o.Silence, 4*time.Second), cmp.Or(o.Timeout, 4*time.Second)
	o.Log = cmp.Or(o.Log, slog.Default()).With("engine", o.Engine)
	api, _ := js.New(conn) // Only an option can make it fail.
	s := &Stream{conn: conn, api: api, options: o, name: StreamName(o.Engine)}
	s.announceSeed()
	return s
}

// StreamName returns the name of the stream that holds an engine's log.
func StreamName(engine string) string { return streamPrefix + engine }

// EngineOf is the inverse of [StreamName].
func EngineOf(stream string) (engine string, ok bool) { return strings.CutPrefix(stream, streamPrefix) }

func (s *Stream) subject(token string) string { return "tidings.log." + s.options.Engine + "." + token }

func (s *Stream) config() js.StreamConfig {
	return js.StreamConfig{
		Name:        s.name,
		Description: "The log of a Tidings engine. Nothing else may publish to it.",
		Subjects:    []string{s.subject(kindBatch.subject()), s.subject(kindMark.subject()), s.subject(kindPulse.subject())},
		Storage:     js.FileStorage, Replicas: Replicas,
		AllowDirect: true, AllowAtomicPublish: true, DenyDelete: true,
		Metadata: map[string]string{formatKey: strconv.Itoa(journal.FormatVersion)},
	}
}

// checkConfig refuses a stream that somebody has changed so that it could lose records.
func (s *Stream) checkConfig(c js.StreamConfig) error {
	if version, _ := strconv.Atoi(c.Metadata[formatKey]); version > journal.FormatVersion {
		return fmt.Errorf("stream %s was %w: it has format %d, and this version reads up to %d; upgrade Tidings",
			s.name, journal.ErrNewerFormat, version, journal.FormatVersion)
	}
	limited := c.MaxAge > 0 || c.MaxBytes > 0 || c.MaxMsgs > 0 || c.MaxMsgsPerSubject > 0 || c.Retention != js.LimitsPolicy
	if limited || c.Storage != js.FileStorage || c.Replicas < Replicas || c.PersistMode != js.DefaultPersistMode || !c.AllowAtomicPublish {
		return fmt.Errorf("stream %s could lose messages: it needs file storage, at least %d replicas, atomic publishing, "+
			"the default persist mode and no limits; change its settings back", s.name, Replicas)
	}
	return nil
}

// A Writer is the node that last wrote to a log.
type Writer struct {
	// Node is empty if nobody has.
	Node  string
	Epoch uint64
	// Released says that it gave the log up, for Successor if it named one.
	Released  bool
	Successor string
	// Silent says that its heartbeats have stopped.
	Silent bool
	// Floor, unless zero, is the first sequence that the log still needs.
	Floor uint64

	sequence uint64
}

// Writer asks the stream's leader who writes.
func (s *Stream) Writer(ctx context.Context) (Writer, error) {
	r, stored, err := s.latest(ctx, kindPulse)
	if errors.Is(err, errMissing) {
		return Writer{}, nil
	} else if err != nil {
		return Writer{}, err
	}
	p, err := decodePulse(r.body)
	return Writer{
		Node: p.node, Epoch: r.epoch, Released: r.kind == kindRelease, Successor: p.successor, Floor: p.floor,
		Silent: time.Since(stored) >= s.options.Silence, sequence: r.sequence,
	}, err
}

// latest returns the last record on a kind's subject, and when it was stored.
func (s *Stream) latest(ctx context.Context, k kind) (record, time.Time, error) {
	return s.askLeader(ctx, map[string]any{"last_by_subj": s.subject(k.subject())})
}

// askLeader gets one record from the only replica that is never behind.
func (s *Stream) askLeader(ctx context.Context, query map[string]any) (record, time.Time, error) {
	var reply struct {
		Message struct {
			Seq  uint64
			Data []byte
			Time time.Time
		}
	}
	if err := s.call(ctx, "MSG.GET", query, &reply); errors.Is(err, js.ErrMsgNotFound) {
		return record{}, time.Time{}, errMissing
	} else if err != nil {
		return record{}, time.Time{}, err
	}
	r, err := decode(reply.Message.Seq, reply.Message.Data)
	return r, reply.Message.Time, err
}

var errNoLeader = errors.New("the replicas have no leader")

func (s *Stream) info(ctx context.Context) (info js.StreamInfo, err error) {
	if err = s.call(ctx, "INFO", struct{}{}, &info); err == nil && (info.Cluster == nil || info.Cluster.Leader == "") {
		err = errNoLeader
	}
	return info, err
}

// call makes one request about the stream. The client library's own calls cannot
// name a new leader, nor insist on an answer from the present one.
func (s *Stream) call(ctx context.Context, operation string, request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := s.conn.RequestWithContext(ctx, js.DefaultAPIPrefix+"STREAM."+operation+"."+s.name, body)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) {
		return errNoLeader
	} else if err != nil {
		return err
	}
	return decodeReply(answer.Data, reply)
}

func decodeReply(data []byte, reply any) error {
	var refusal struct{ Error *js.APIError }
	if err := json.Unmarshal(data, &refusal); err != nil {
		return err
	} else if refusal.Error != nil {
		return refusal.Error
	}
	return json.Unmarshal(data, reply)
}

// StepDown passes the stream's leadership on, if this node's server has it.
func (s *Stream) StepDown(ctx context.Context) {
	s.MoveLeader(ctx, func(server string) bool { return server != s.options.Server })
}

// MoveLeader has a wanted server lead the stream, if one is up to date. Appends sent
// meanwhile would go unanswered. Safety never depends on it, so it may fail.
func (s *Stream) MoveLeader(ctx context.Context, wanted func(server string) bool) {
	if s.options.Server == "" {
		return
	}
	info, err := s.info(ctx)
	if err != nil || wanted(info.Cluster.Leader) {
		return
	}
	peers := slices.DeleteFunc(info.Cluster.Replicas, func(p *js.PeerInfo) bool {
		return !wanted(p.Name) || !p.Current || p.Offline || s.options.MayLead != nil && !s.options.MayLead(p.Name)
	})
	if len(peers) == 0 {
		return
	}
	liveliest := slices.MinFunc(peers, func(a, b *js.PeerInfo) int { return cmp.Compare(a.Active, b.Active) })
	if s.call(ctx, "LEADER.STEPDOWN", map[string]any{"placement": map[string]string{"preferred": liveliest.Name}}, &struct{}{}) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout/2)
	defer cancel()
	for old := info.Cluster.Leader; wait.For(ctx, retryDelay/10); {
		brief, cancel := context.WithTimeout(ctx, 2*retryDelay)
		info, err := s.info(brief)
		cancel()
		if err == nil && info.Cluster.Leader != old {
			return
		}
	}
}
