package stomp

import (
	"fmt"
	"strings"

	"github.com/tidings-mq/tidings/internal/message"
)

var (
	// prefixes begin the names that mean the same on every connection.
	prefixes = [...]string{
		message.Queue: "/queue/", message.Topic: "/topic/",
		message.TempQueue: "/remote-temp-queue/", message.TempTopic: "/remote-temp-topic/",
	}
	// aliasPrefixes begin a connection's own names for its temporary destinations.
	aliasPrefixes = map[string]message.Kind{"/temp-queue/": message.TempQueue, "/temp-topic/": message.TempTopic}
)

// names holds a connection's aliases for its temporary destinations, both ways.
type names struct {
	temporaries map[string]message.Destination
	aliases     map[message.Destination]string
}

// routingType reads Artemis's header for the kind of a name that has no prefix.
func (o *options) routingType(name string) string {
	return o.choice(name, "", "ANYCAST", "MULTICAST")
}

// parseDestination reads a destination header, which may list several.
func (s *session) parseDestination(text, routingType string) (message.Destination, error) {
	if !strings.Contains(text, ",") {
		return s.parseMember(text, routingType)
	}
	var composite message.Destination
	var members []string
	for part := range strings.SplitSeq(text, ",") {
		member, err := s.parseMember(strings.TrimSpace(part), routingType)
		if err != nil {
			return member, err
		}
		if members == nil {
			composite.Kind = member.Kind
		}
		if member.Kind == composite.Kind {
			members = append(members, member.Name)
		} else {
			members = append(members, member.Kind.String()+"://"+member.Name)
		}
	}
	composite.Name = strings.Join(members, ",")
	return composite, nil
}

// parseMember copies the name, which would otherwise pin the text of all the headers.
func (s *session) parseMember(text, routingType string) (message.Destination, error) {
	text = strings.Clone(text)
	for kind, prefix := range prefixes {
		if name, ok := strings.CutPrefix(text, prefix); ok {
			return message.Destination{Kind: message.Kind(kind), Name: strings.TrimLeft(name, "/")}, nil
		}
	}
	for prefix, kind := range aliasPrefixes {
		if strings.HasPrefix(text, prefix) {
			return s.temporary(text, kind)
		}
	}
	switch routingType {
	case "ANYCAST":
		return message.ParseDestination(text, message.Queue), nil
	case "MULTICAST":
		return message.ParseDestination(text, message.Topic), nil
	}
	return s.conn.Resolve(text), nil
}

// temporary returns the destination behind an alias, creating it at first use.
func (s *session) temporary(alias string, kind message.Kind) (message.Destination, error) {
	if d, ok := s.temporaries[alias]; ok {
		return d, nil
	}
	if len(alias) > maxNameBytes {
		return message.Destination{}, fmt.Errorf("%.40q... is longer than the limit of %d bytes", alias, maxNameBytes)
	}
	d, err := s.conn.CreateTemporary(message.Destination{Kind: kind})
	if err != nil {
		return d, err
	}
	if s.temporaries == nil {
		s.names = names{map[string]message.Destination{}, map[message.Destination]string{}}
	}
	s.temporaries[alias], s.aliases[d] = d, alias
	return d, nil
}

// format returns the name by which this connection knows d, or "" for none.
func (n *names) format(d message.Destination) string {
	if d.IsZero() {
		return ""
	}
	if strings.Contains(d.Name, ",") {
		var members []string
		for _, member := range d.Members(nil) {
			members = append(members, n.format(member))
		}
		return strings.Join(members, ",")
	}
	if alias, ok := n.aliases[d]; ok {
		return alias
	}
	return prefixes[d.Kind] + d.Name
}
