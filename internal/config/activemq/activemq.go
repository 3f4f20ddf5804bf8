// Package activemq turns an ActiveMQ Classic activemq.xml into a configuration,
// and accounts for every setting that it leaves behind.
package activemq

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidings-mq/tidings/internal/config"
)

// A Note is about a setting that was not carried over, or that now acts differently.
type Note struct {
	Line    int
	Setting string
	Text    string
}

func (n Note) String() string { return fmt.Sprintf("line %d: %s: %s", n.Line, n.Setting, n.Text) }

type importer struct {
	config config.Config
	notes  []Note
}

// Import converts the first broker in a file. Properties fill its ${placeholders}.
// Notes come in the order of the file, and hold no passwords.
func Import(from io.Reader, properties map[string]string) (*config.Config, []Note, error) {
	document, err := parse(from, properties)
	if err != nil {
		return nil, nil, err
	}
	brokers := document.all("broker")
	if len(brokers) == 0 {
		return nil, nil, errors.New("there is no <broker> element; name the activemq.xml of an ActiveMQ Classic broker")
	}
	for _, other := range brokers[1:] {
		other.read = false
	}

	m, broker := new(importer), brokers[0]
	m.importQueues(broker)
	m.importVirtualDestinations(broker)
	m.importSecurity(broker)
	m.importConnectors(broker)
	m.importLimits(broker)
	broker.all("plugins") // so that each plug-in gets its own note
	m.noteUnread(document)
	slices.SortStableFunc(m.notes, func(a, b Note) int { return a.Line - b.Line })
	return &m.config, m.notes, nil
}

func (m *importer) importLimits(broker *element) {
	m.config.SubscriptionExpiry = milliseconds(broker.number("offlineDurableSubscriberTimeout", 0))
	for name, limit := range map[string]*config.Size{"storeUsage": &m.config.Limits.Store, "tempUsage": &m.config.Limits.Scratch} {
		for _, wrapper := range broker.all(name) {
			for _, usage := range wrapper.all(name) {
				usage.convert("limit", func(value string) (ok bool) {
					*limit, ok = parseSize(value)
					return ok
				})
			}
		}
	}
}

func (m *importer) notef(e *element, format string, args ...any) {
	m.notes = append(m.notes, Note{e.line, e.label(), fmt.Sprintf(format, args...)})
}

// leave notes why a whole element is not carried over, in place of a note for each part.
func (m *importer) leave(e *element, format string, args ...any) {
	m.notef(e, format, args...)
	e.attributes, e.children = nil, nil
}

// noteUnread reports the outermost parts that nothing has read.
func (m *importer) noteUnread(e *element) {
	if !e.read {
		m.notef(e, "%s", adviceOn(e.name))
		return
	}
	for _, a := range e.attributes {
		if !a.read {
			text := adviceOn(a.name)
			if placeholder.MatchString(a.value) && text == noEquivalent {
				text = unresolvedAdvice
			}
			m.notes = append(m.notes, Note{e.line, e.label() + " " + a.name, text})
		}
	}
	for _, child := range e.children {
		m.noteUnread(child)
	}
}

const (
	noEquivalent     = "not carried over"
	unresolvedAdvice = "not carried over, as it uses a ${placeholder}; give its value with --properties"
)

// advice explains the settings that files commonly have, by their names in lower case.
var advice = map[string]string{
	"persistenceadapter datadirectory persistent": "not carried over; Tidings has its own journal, in the directory given by `data`. " +
		"Drain the old broker to move its messages",
	"managementcontext usejmx": "not needed; management and metrics are served over HTTP",
	"bean import":              "not carried over; Spring beans and other files are not read",
	"brokername brokerid id start shutdownhooks useshutdownhook": "not needed",
	"schedulersupport prioritizedmessages":                       "not needed; this is always on",
	"memoryusage memorylimit producerflowcontrol":                "not needed; backlogs move to disk, and memory follows the container or limits.memory",
	"pendingmessagelimitstrategy slowconsumerstrategy":           "not carried over; a slow subscriber's messages wait on disk, within limits.scratch",
	"processexpired processnonpersistent":                        "not carried over; expired and non-persistent queue messages are always dead-lettered",
	"discardingdeadletterstrategy discardingdlqbrokerplugin":     "not carried over; Tidings keeps dead letters",
	"networkconnectors":                                          "not carried over; Tidings does not join a network of ActiveMQ brokers",
	"advisorysupport":                                            "not carried over; only the advisories about temporary destinations exist",
	"sslcontext":                                                 "export the key store as PEM files and name them under `tls`",
	"authorizationplugin":                                        "not carried over, as no users were; give each user permissions with `tidings user add`",
	"jaasauthenticationplugin jaascertificateauthenticationplugin jaasdualauthenticationplugin": "not carried over, as its users " +
		"are not in this file; add them with `tidings user add`",
}

func adviceOn(name string) string {
	var found string
	for names, text := range advice {
		if slices.Contains(strings.Fields(names), strings.ToLower(name)) {
			found = text
		}
	}
	return cmp.Or(found, noEquivalent)
}
