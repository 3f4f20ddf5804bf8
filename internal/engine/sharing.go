package engine

import (
	"cmp"
	"slices"
	"strconv"
)

func (f *Factory) sharing(durable bool) Sharing {
	if durable {
		return f.ShareDurable
	}
	return f.ShareNonDurable
}

func (s Sharing) admitsOthers() bool { return s == ShareAlways || s == ShareInCluster }

// admits reports whether a policy of this factory extends to another's connections.
func (f *Factory) admits(s Sharing, other *Factory) bool {
	return s == ShareAlways || s == ShareInCluster && f.Cluster != "" && f.Cluster == other.Cluster
}

// waivesClientID reports whether the factory lets another's connections repeat a
// client id.
func (f *Factory) waivesClientID(other *Factory) bool {
	return f.admits(f.ShareDurable, other) || f.admits(f.ShareNonDurable, other) ||
		f.Scope != "" && f.Name == other.Name
}

func (f *Factory) label() string { return cmp.Or(f.Name, "default") }

// mayJoin reports whether a client may use the client id that holder has.
func (c *Client) mayJoin(holder *Client, label string) error {
	mine, theirs := &c.Factory, &holder.Factory
	if c.User != holder.User {
		return Refuse(ErrClientID, "client id %q is in use by another user; choose another id", c.ClientID)
	}
	if mine.waivesClientID(theirs) && theirs.waivesClientID(mine) {
		return nil
	}
	strict := mine
	if mine.waivesClientID(theirs) {
		strict = theirs
	}
	if strict == theirs && mine.Name == theirs.Name {
		return Refuse(ErrClientID, "client id %q is in use by %s, which connected before factories.%s allowed sharing; restart that client",
			c.ClientID, label, mine.label())
	}
	return Refuse(ErrClientID, "client id %q is in use by %s, and the sharing policy is %s; "+
		"to divide the events among instances, set factories.%s.share.durable to always; "+
		"to give each instance every event, give each its own id",
		c.ClientID, label, strict.describe(true), strict.label())
}

func (f *Factory) describe(durable bool) string {
	switch s := f.sharing(durable); s {
	case "":
		return "unset"
	case ShareInCluster:
		return string(s) + " (cluster " + strconv.Quote(f.Cluster) + ")"
	default:
		return string(s)
	}
}

func (c *Conn) scope(spec *Subscribe) Scope { return cmp.Or(spec.Scope, c.client.Factory.Scope) }

// identify applies the client id and the scope to a subscription's name.
func (c *Conn) identify(spec *Subscribe) identity {
	id := identity{name: spec.Name, durable: spec.Durable}
	scope := c.scope(spec)
	switch {
	case scope == ScopeCluster:
		if q := c.engine.queues[id.address()]; q == nil || !q.subscription.configured {
			id.clientID = c.client.Factory.Cluster
		}
	case !spec.Global:
		id.clientID = c.client.ClientID
	}
	if scope != ScopeInstance {
		return id
	}
	if id.instance = cmp.Or(spec.Instance, c.client.Instance); id.instance != "" {
		return id
	}
	// Instances that nothing tells apart take numbered places: their own if they
	// have one, else the first that is free, as it is again after a restart.
	free := ""
	for place := 1; ; place++ {
		id.instance = strconv.Itoa(place)
		q := c.engine.queues[id.address()]
		if q != nil && len(q.seats) > 0 && q.seats[0].consumer.conn == c {
			return id
		}
		if q == nil && c.engine.bus.claimant(id.subject(), nil) != nil {
			continue
		}
		if q == nil || len(q.seats) == 0 {
			free = cmp.Or(free, id.instance)
		}
		if q == nil {
			id.instance = free
			return id
		}
	}
}

// mayShare reports whether the connection may consume from an existing named
// subscription, given whether it asks for a shared one.
func (c *Conn) mayShare(q *queue, shared bool) error {
	s, mine := q.subscription, &c.client.Factory
	policy := mine.sharing(s.durable)
	if s.shared != shared && !policy.admitsOthers() && !s.configured {
		return Refuse(ErrInUse, "%s exists, and only one of it and this request is shared (JMS 8.3.4); "+
			"unsubscribe it first, or set factories.%s.share", q, mine.label())
	}
	at := slices.IndexFunc(q.seats, func(other *seat) bool { return other.consumer.conn != c })
	if at < 0 && (len(q.seats) == 0 || shared || policy.admitsOthers()) {
		return nil
	}
	holder := q.seats[max(at, 0)].consumer.conn
	theirs := &holder.client.Factory
	for _, pair := range [...][2]*Factory{{mine, theirs}, {theirs, mine}} {
		f, other := pair[0], pair[1]
		if p := f.sharing(s.durable); f.admits(p, other) || p == "" && (s.shared && shared || s.configured) {
			continue
		}
		setting := "non-durable"
		if s.durable {
			setting = "durable"
		}
		return Refuse(ErrInUse, "%s is held by %s, and the sharing policy is %s; to share it, set factories.%s.share.%s to always",
			q, holder.label, f.describe(s.durable), f.label(), setting)
	}
	return nil
}
