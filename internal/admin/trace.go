package admin

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/admin/history"
	"github.com/tidings-mq/tidings/internal/engine"
)

type traceQuery struct {
	ID string `query:"id" required:"true" minLength:"1" doc:"A JMSMessageID or JMSCorrelationID."`
}

// trace leaves out the places that the user may not know of.
func (c call) trace(in *traceQuery) (api.Trace, error) {
	if c.History == nil {
		return api.Trace{}, engine.Refuse(engine.ErrIllegalState, "this broker keeps no history; set `history: 256MiB` in its configuration and restart it")
	}
	found, err := c.History.Find(c.ctx, in.ID)
	trace := api.Trace{Copies: []api.Copy{}, Since: timeOf(found.Since), Truncated: found.Truncated, Dropped: c.History.Dropped()}
	for _, m := range found.Messages {
		fates := slices.DeleteFunc(fatesOf(m), func(f api.Fate) bool { return !c.seesAddress(f.Address) })
		if len(fates) > 0 || len(m.Fates) == 0 && c.seesAddress(m.Destination) {
			trace.Copies = append(trace.Copies, api.Copy{
				ID: m.ID, CorrelationID: m.CorrelationID, Destination: m.Destination, Sent: timeOf(m.Sent), Fates: fates,
			})
		}
	}
	return trace, err
}

// eventNames has each event's name, and the outcome if it is the last.
var eventNames = map[engine.FateKind]struct{ event, outcome string }{
	engine.Enqueued:     {"enqueued", "waiting"},
	engine.Dispatched:   {"delivered", "delivered"},
	engine.Acknowledged: {"acknowledged", "acknowledged"},
	engine.Failed:       {"failed", "waiting"},
	engine.DeadLettered: {"dead-lettered", "dead-lettered"},
	engine.Expired:      {"expired", "expired"},
	engine.Removed:      {"removed", "removed"},
}

func fatesOf(m *history.Message) []api.Fate {
	fates, places := []api.Fate{}, map[string]int{}
	for _, happened := range m.Fates {
		if _, known := places[happened.Queue]; !known {
			places[happened.Queue] = len(fates)
			fates = append(fates, api.Fate{Address: happened.Queue})
		}
		f, names := &fates[places[happened.Queue]], eventNames[happened.Kind]
		f.Outcome = names.outcome
		f.Events = append(f.Events, api.Event{Time: timeOf(happened.Time), Kind: names.event, Consumer: happened.Consumer})
		// A client that redelivers by itself reports failures without new deliveries.
		if f.Attempts = max(f.Attempts, happened.Failures); happened.Kind == engine.Dispatched || happened.Kind == engine.Acknowledged {
			f.Attempts = max(f.Attempts, happened.Failures+1)
		}
	}
	return fates
}
