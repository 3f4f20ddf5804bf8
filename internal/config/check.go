package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

const (
	// maxMessageSize leaves room within the 32-bit lengths of the protocols.
	maxMessageSize   = 1 << 30
	maxSelectorDepth = 10_000
	minMemory        = 32 << 20
)

// Check reports every value that makes no sense, alone or with the others. Each
// error that it joins is a [*Problem].
func (c *Config) Check() error {
	r := &report{source: c.source}
	c.listeners(r)
	c.checkTLS(r)
	c.checkUsers(r)
	c.checkFactories(r)
	c.checkQueues(r)
	c.checkSubscriptions(r)
	c.checkRoutes(r)
	c.checkLimits(r)
	c.checkBus(r)
	c.checkEngines(r)
	if len(r.problems) == 0 {
		r.add("routes", c.Engine().Check()) // each rule is sound alone, so only a cycle is left
	}
	return r.err()
}

func (c *Config) checkLimits(r *report) {
	for k, size := range map[key]Size{
		"limits.message-size": c.Limits.MessageSize, "limits.header-size": c.Limits.HeaderSize, "limits.inflated-size": c.Limits.InflatedSize,
	} {
		if size > maxMessageSize {
			r.addf(k, "%v is more than the protocols can carry; set at most %v", size, Size(maxMessageSize))
		}
	}
	if depth := c.Limits.SelectorDepth; depth > maxSelectorDepth {
		r.addf("limits.selector-depth", "%d could exhaust the stack; set at most %d", depth, maxSelectorDepth)
	}
	for k, limit := range map[key]struct{ size, least Size }{
		"limits.store":  {c.Limits.Store, disk.MinStoreBytes},
		"limits.memory": {c.Limits.Memory, minMemory},
	} {
		if limit.size != 0 && limit.size < limit.least {
			r.addf(k, "%v is too little to run in; set at least %v", limit.size, limit.least)
		}
	}
}

func (c *Config) checkTLS(r *report) {
	switch t := c.TLS; {
	case t != (TLS{}) && (t.Certificate == "" || t.Key == ""):
		r.addf("tls", "TLS needs both certificate and key; name their PEM files")
	case t.RequireClientCertificate && t.ClientCA == "":
		r.addf("tls.require-client-certificate", "nothing says which certificates to trust; set tls.client-ca")
	}
}

func (c *Config) checkUsers(r *report) {
	holders := map[string]string{}
	for name, user := range sorted(c.Users) {
		k := key("users").child(name)
		c.checkCredentials(r, k, name, user)
		if other, twice := holders[user.Certificate]; twice && user.Certificate != "" {
			r.addf(k.child("certificate"), "%q already stands for the user %q; give each user its own", user.Certificate, other)
		}
		holders[user.Certificate] = name
		for action, granted := range user.Permissions() {
			for i, text := range *granted {
				checkDestination(r, k.child(string(action)).item(i), text, message.Queue, message.Topic)
			}
		}
	}
	if _, defined := c.Users[broker.AnonymousUser]; c.AllowAnonymous && len(c.Users) > 0 && !defined {
		r.addf("allow-anonymous", "there are users, so say what clients without credentials may do: add a user named %s", broker.AnonymousUser)
	}
}

func (c *Config) checkCredentials(r *report, k key, name string, user User) {
	hasCredentials := user.PasswordHash != "" || user.Certificate != ""
	switch {
	case name == "" || strings.Contains(name, ":"):
		r.addf(k, "a user needs a name without a colon, which HTTP cannot carry")
	case name == broker.AnonymousUser && hasCredentials:
		r.addf(k, "this name is for clients without credentials; remove them, or rename the user")
	case name != broker.AnonymousUser && !hasCredentials:
		r.addf(k, "the user cannot log in; run `tidings user password %s`, or set certificate", name)
	case user.PasswordHash != "" && !broker.IsPasswordHash(user.PasswordHash):
		r.addf(k.child("password-hash"), "this is not a bcrypt hash; make one with `tidings user hash`")
	case user.Certificate != "" && c.TLS.ClientCA == "":
		r.addf(k.child("certificate"), "the broker asks for no client certificates; set tls.client-ca")
	}
}

func (c *Config) checkFactories(r *report) {
	for name, factory := range sorted(c.Factories) {
		k := key("factories").child(name)
		if name == "" {
			r.addf(k, "a factory needs a name")
		}
		policies := []string{factory.Share.Durable, factory.Share.NonDurable}
		if factory.Cluster == "" && slices.Contains(policies, string(engine.ShareInCluster)) {
			r.addf(k.child("share"), "in-cluster compares cluster names, and this factory has none; set %s", k.child("cluster"))
		}
		for i, user := range factory.Users {
			if _, known := c.Users[user]; !known && len(c.Users) > 0 {
				r.addf(k.child("users").item(i), "there is no user %q; add it with `tidings user add`, or remove it here", user)
			}
		}
	}
}

func (c *Config) checkQueues(r *report) {
	written := map[string]string{}
	for pattern, queue := range sorted(c.Queues) {
		k, rule := key("queues").child(pattern), queue.rule(pattern)
		if other, twice := written[rule.Pattern]; twice {
			r.addf(k, "this names the same queues as %q; keep one of the two", other)
		}
		written[rule.Pattern] = pattern
		checkDestination(r, k, pattern, message.Queue)
		if strings.Contains(pattern, ",") {
			r.addf(k, "no queue has a comma in its name; give each queue or pattern its own key")
		}
		k = k.child("dead-letter")
		if name := rule.Policy.DeadLetter; message.IsPattern(name) || strings.Contains(name, ",") {
			r.addf(k, "%q could be several queues; name one", name)
		} else if queue.DeadLetter != "" {
			checkDestination(r, k, queue.DeadLetter, message.Queue)
		}
	}
}

func (c *Config) checkSubscriptions(r *report) {
	for name, subscription := range sorted(c.Subscriptions) {
		k := key("subscriptions").child(name)
		if checkDestination(r, k.child("topic"), subscription.Topic, message.Topic) && checkSelector(r, k, subscription.Selector) {
			r.add(k, engine.Settings{Subscriptions: []engine.SubscriptionRule{subscription.rule(name)}}.Check())
		}
	}
	for i, virtual := range c.VirtualTopics {
		k := key("virtual-topics").item(i)
		checkDestination(r, k.child("topics"), cmp.Or(virtual.Topics, ">"), message.Topic)
		if prefix := virtual.rule().Prefix; !strings.HasSuffix(prefix, ".") || strings.Contains(prefix, ">") {
			r.addf(k.child("prefix"), "%q must be whole segments with a final dot, such as %q", prefix, engine.DefaultVirtualTopic.Prefix)
		}
	}
}

func (c *Config) checkRoutes(r *report) {
	for i, route := range c.Routes {
		k, before := key("routes").item(i), len(r.problems)
		checkDestination(r, k.child("from"), route.From, message.Queue, message.Topic)
		checkSelector(r, k, route.Selector)
		if len(route.To) == 0 {
			r.addf(k.child("to"), "the route leads nowhere; list destinations, such as [queue:audit]")
		}
		for j, to := range route.To {
			checkDestination(r, k.child("to").item(j), to, message.Queue, message.Topic)
		}
		if len(r.problems) == before {
			r.add(k, engine.Settings{Routes: []engine.Route{route.rule()}}.Check())
		}
	}
}

func checkSelector(r *report, owner key, text string) bool {
	_, err := selector.Parse(text, selector.Options{Trusted: true})
	r.add(owner.child("selector"), err)
	return err == nil
}

// checkDestination takes a name without a prefix to be of the first kind.
func checkDestination(r *report, k key, text string, kinds ...message.Kind) bool {
	d := message.ParseDestination(text, kinds[0])
	prefix, _, _ := strings.Cut(d.Name, ":")
	switch {
	case d.IsZero():
		r.addf(k, "a name is missing; write one, such as %s:orders", kinds[0])
	case !slices.Contains(kinds, d.Kind):
		r.addf(k, "%q is a %s, which is not possible here; name a %s", text, d.Kind, kinds[0])
	case prefix != d.Name && slices.Contains([]string{"queue", "topic"}, strings.ToLower(prefix)):
		r.addf(k, "%q would be taken for a name; write the prefix once, as %s:", text, strings.ToLower(prefix))
	case strings.Contains(strings.TrimSuffix("."+d.Name, ".>"), ">"):
		r.addf(k, "in %q the > is no wildcard; make it the whole last segment, as in orders.>", text)
	default:
		return true
	}
	return false
}
