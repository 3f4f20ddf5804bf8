package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings-mq/tidings/internal/broker"
)

const (
	reportSubject  = "tidings.node.report."
	removalSubject = "tidings.node.removed"
	// A node reports every reportEvery and at each change. It counts as absent once
	// its last report is older than reportLife.
	reportEvery = 500 * time.Millisecond
	reportLife  = 3 * time.Second
)

// A Report is what a node says of itself. Reports only guide clients and takeovers:
// nothing that is stored depends on their being right.
type Report struct {
	Node    string
	Version string
	Started time.Time
	// Settings is a digest of the configuration that all nodes should share.
	Settings string
	// Problem is why the node should be given no engine.
	Problem   string
	Listeners []Listener
	// Active has the engines that the node serves.
	Active map[string]Activity
}

// A Listener is where clients find a node.
type Listener struct {
	broker.Listener

	Address string
	TLS     bool
}

// A Member is a node as this one knows it.
type Member struct {
	Report

	// Heard is the time of the report. FitSince is since when the node has been
	// present and without a problem.
	Heard, FitSince time.Time
}

// Present reports whether the node has been heard of lately.
func (m Member) Present() bool { return time.Since(m.Heard) < reportLife }

func (m Member) fit() bool { return m.Present() && m.Problem == "" }

// A roster keeps the latest report of each node, its own among them.
type roster struct {
	nats *nats.Conn
	own  func() Report

	announcing sync.Mutex // keeps an older report from following a newer one
	mu         sync.Mutex
	members    map[string]Member
	ids        map[string]string // by engine
	changed    chan struct{}
}

func newRoster(nc *nats.Conn, own func() Report) *roster {
	return &roster{nats: nc, own: own, members: map[string]Member{}, ids: map[string]string{}, changed: make(chan struct{})}
}

// listen hears the other nodes until the connection closes.
func (r *roster) listen(self string) error {
	_, err := r.nats.Subscribe(reportSubject+"*", func(m *nats.Msg) {
		var report Report
		if json.Unmarshal(m.Data, &report) == nil && report.Node != self && r.note(report) {
			r.announce() // so that a newcomer need not wait to learn of this node
		}
	})
	if err == nil {
		_, err = r.nats.Subscribe(removalSubject, func(m *nats.Msg) { r.forget(string(m.Data)) })
	}
	return err
}

func (r *roster) keepAnnouncing(ctx context.Context) {
	for ticker := time.Tick(reportEvery); ; {
		r.announce()
		select {
		case <-ticker:
		case <-ctx.Done():
			return
		}
	}
}

func (r *roster) announce() {
	r.announcing.Lock()
	defer r.announcing.Unlock()
	report := r.own()
	r.note(report)
	if text, err := json.Marshal(report); err == nil && r.nats.IsConnected() {
		_ = r.nats.Publish(reportSubject+report.Node, text) // the next report makes up for a lost one
	}
}

func (r *roster) note(report Report) (newcomer bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, now := r.members[report.Node], time.Now()
	newcomer = !before.Present() || !before.Started.Equal(report.Started)
	member := Member{report, now, before.FitSince}
	if newcomer || !before.fit() {
		member.FitSince = now
	}
	r.members[report.Node] = member
	for engine, activity := range report.Active {
		r.ids[engine] = activity.ID
	}
	if newcomer || !maps.EqualFunc(before.Active, report.Active, func(a, b Activity) bool { return a.Epoch == b.Epoch }) {
		close(r.changed)
		r.changed = make(chan struct{})
	}
	return newcomer
}

func (r *roster) checkRetired(node string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m, known := r.members[node]; {
	case !known:
		return fmt.Errorf("remove node %s: this node knows of no such node; ask one that lists it", node)
	case m.Present():
		return fmt.Errorf("remove node %s: it is running; stop it first", node)
	}
	return nil
}

func (r *roster) forget(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, node)
}

func (r *roster) knownID(engine string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ids[engine]
}

// Members returns the nodes that have been heard of, in order of name.
func (r *roster) Members() []Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	members := make([]Member, 0, len(r.members))
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		members = append(members, r.members[name])
	}
	return members
}

// Changed returns a channel that is closed when an engine next starts or stops anywhere.
func (r *roster) Changed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

// Locate returns the node that serves an engine, or "". A deposed node may not yet
// know, so the latest epoch wins.
func (r *roster) Locate(engine string) (node string, latest Activity) {
	for _, m := range r.Members() {
		if activity, active := m.Active[engine]; active && m.Present() && activity.Epoch >= latest.Epoch {
			node, latest = m.Node, activity
		}
	}
	return node, latest
}

// Addresses implements [broker.Bus]. The Java clients drop their own list for this
// one, so it is empty unless it has every node that is known.
func (r *roster) Addresses(like broker.Passport) (addresses []string) {
	for _, m := range r.Members() {
		i := slices.IndexFunc(m.Listeners, func(l Listener) bool {
			return l.Listener == like.Listener && l.TLS == like.TLS && broker.IsLoopback(l.Address) == broker.IsLoopback(like.Address)
		})
		if i < 0 || slices.Contains(addresses, m.Listeners[i].Address) {
			return nil
		}
		addresses = append(addresses, m.Listeners[i].Address)
	}
	if len(addresses) < 2 {
		return nil
	}
	return addresses
}
