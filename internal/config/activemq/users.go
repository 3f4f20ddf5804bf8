package activemq

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// A member is an imported user with the groups that authorization goes by.
type member struct {
	name   string
	groups []string
	user   config.User
}

func (m *importer) importSecurity(root *element) {
	var members []*member
	for _, plugin := range root.all("simpleAuthenticationPlugin") {
		for _, e := range plugin.all("authenticationUser") {
			if imported := m.importUser(e); imported != nil {
				members = append(members, imported)
			}
		}
		if m.config.AllowAnonymous = plugin.flag("anonymousAccessAllowed", false); m.config.AllowAnonymous {
			groups := []string{cmp.Or(plugin.text("anonymousGroup"), "anonymous")}
			members = append(members, &member{name: broker.AnonymousUser, groups: groups})
		}
		m.notef(plugin, "no user may manage the broker yet; give an operator admin: true")
	}
	if len(members) == 0 {
		return
	}
	m.importAuthorization(root, members)
	m.config.Users = map[string]config.User{}
	for _, imported := range members {
		m.config.Users[imported.name] = imported.user
	}
}

func (m *importer) importUser(e *element) *member {
	if e.unresolved("username", "password") {
		m.leave(e, unresolvedAdvice)
		return nil
	}
	var password string
	e.convert("password", func(value string) bool {
		password = value
		return true
	})
	hash, err := broker.HashPassword(password)
	if err != nil || strings.HasPrefix(password, "ENC(") {
		m.leave(e, "not carried over, as its password is empty, encrypted or over 72 bytes; use `tidings user add`")
		return nil
	}
	return &member{name: e.text("username"), groups: e.list("groups"), user: config.User{PasswordHash: hash}}
}

func (m *importer) importAuthorization(root *element, members []*member) {
	plugins := root.all("authorizationPlugin")
	if len(plugins) == 0 {
		m.notef(root, "there is no authorizationPlugin, so every user may send, consume and create everywhere")
		for _, imported := range members {
			imported.user.Send, imported.user.Consume, imported.user.Create = config.Everywhere, config.Everywhere, config.Everywhere
		}
		return
	}
	for _, entry := range plugins[0].all("authorizationEntry") {
		one := []*element{entry}
		where := slices.Concat(targets(one, "queue", message.Queue), targets(one, "topic", message.Topic))
		write, read, admin := entry.list("write"), entry.list("read"), entry.list("admin")
		for _, imported := range members {
			imported.grant(&imported.user.Send, write, where)
			imported.grant(&imported.user.Consume, read, m.withVirtualTopics(where))
			imported.grant(&imported.user.Create, admin, where)
		}
	}
}

// grant adds destinations to one of the member's permissions, if it is in one of the groups.
func (b *member) grant(permission *[]string, groups, destinations []string) {
	if !slices.ContainsFunc(groups, func(group string) bool { return group == "*" || slices.Contains(b.groups, group) }) {
		return
	}
	for _, destination := range destinations {
		if !slices.Contains(*permission, destination) {
			*permission = append(*permission, destination)
		}
	}
}

// withVirtualTopics adds the topics that feed any of the given queues, since
// consuming such a queue needs the permission on its topic too.
func (m *importer) withVirtualTopics(destinations []string) []string {
	virtual := m.config.Engine().VirtualTopics
	if len(virtual) == 0 {
		virtual = []engine.VirtualTopic{engine.DefaultVirtualTopic}
	}
	all := slices.Clone(destinations)
	for _, destination := range destinations {
		queue, isQueue := strings.CutPrefix(destination, "queue:")
		for _, v := range virtual {
			common := overlap(strings.Split(queue, "."), strings.Split(v.Prefix+v.Topics, "."))
			if prefix := strings.Count(v.Prefix, "."); isQueue && len(common) > prefix {
				all = append(all, "topic:"+strings.Join(common[prefix:], "."))
			}
		}
	}
	return all
}

// overlap returns the segments of the pattern that matches what both do, or nil.
func overlap(a, b []string) (common []string) {
	for ; len(a)+len(b) > 0; a, b = a[1:], b[1:] {
		switch {
		case len(a) > 0 && a[0] == ">":
			return append(common, b...)
		case len(b) > 0 && b[0] == ">":
			return append(common, a...)
		case len(a) == 0 || len(b) == 0 || a[0] != b[0] && a[0] != "*" && b[0] != "*":
			return nil
		case a[0] == "*":
			common = append(common, b[0])
		default:
			common = append(common, a[0])
		}
	}
	return common
}
