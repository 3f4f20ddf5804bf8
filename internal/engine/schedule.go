package engine

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tidings-mq/tidings/internal/message"
)

// SchedulerQueue holds the messages sent with AMQ_SCHEDULED_* properties. Each
// entry's failure count is how often it has fired in its current round.
const SchedulerQueue = "Tidings.Scheduled"

const (
	jobIDProperty = "scheduledJobId"
	maxRepeats    = 1000
	maxWait       = 100 * 365 * 24 * time.Hour
)

var schedulerManagement = topicNamed("ActiveMQ.Scheduler.Management")

// A schedule fires a message after a delay, and then repeats it. With a cron
// expression, that round starts anew at each of its times.
type schedule struct {
	delay, period, repeat int64
	cron                  cron.Schedule
}

// parseSchedule returns nil for a message that is not scheduled.
func parseSchedule(m *message.Message) (*schedule, error) {
	if m.Field(jobIDProperty) != nil {
		return nil, nil
	}
	var s schedule
	for _, p := range [...]struct {
		name string
		into *int64
		most int64
	}{
		{message.ScheduledDelay, &s.delay, maxWait.Milliseconds()},
		{message.ScheduledPeriod, &s.period, maxWait.Milliseconds()},
		{message.ScheduledRepeat, &s.repeat, maxRepeats},
	} {
		value := m.Field(p.name)
		if value == nil {
			continue
		}
		n, err := wholeNumber(value)
		if err != nil || n > p.most || n < 0 && p.into != &s.delay {
			return nil, Refuse(ErrBadMessage, "%s is %v; it must be a whole number from 0 to %d", p.name, value, p.most)
		}
		*p.into = max(n, 0)
	}
	if text, _ := m.Field(message.ScheduledCron).(string); text != "" {
		var err error
		if s.cron, err = parseCron(text); err != nil {
			return nil, Refuse(ErrBadMessage, "%s is %q: %v", message.ScheduledCron, text, err)
		}
	}
	if s.cron == nil && s.delay == 0 && s.repeat == 0 {
		return nil, nil
	}
	return &s, nil
}

func wholeNumber(value any) (int64, error) { return strconv.ParseInt(fmt.Sprint(value), 10, 64) }

func parseCron(text string) (cron.Schedule, error) {
	// The trailing space keeps the parser from a panic on a lone time zone.
	s, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(text + " ")
	if err == nil && s.Next(time.Unix(0, 0)).IsZero() {
		err = fmt.Errorf("it names no time that exists")
	}
	return s, err
}

// round returns when a round that is not a repeat is due.
func (s *schedule) round(now int64) int64 {
	if s.cron != nil {
		now = s.cron.Next(time.UnixMilli(now)).UnixMilli()
	}
	return now + s.delay
}

func (e *Engine) stageJob(s send) posting {
	p := e.storeFor(e.ensureQueue(SchedulerQueue), s.message)
	p.entry, p.due = newEntry(p.id(), message.DefaultPriority, 0), s.schedule.round(e.now)+1
	p.targets[0].group = groupHash(jobID(s.message))
	return p
}

func jobID(m *message.Message) string {
	id, _ := m.Field("JMSMessageID").(string)
	return id
}

// withJob is withBody for a job, which a client may remove in the meantime.
func (e *Engine) withJob(f flight, due int64, use func(*message.Message)) {
	e.busyJobs[f.id()] = f.placement(due)
	e.withBody(f, func(m *message.Message) {
		if _, wanted := e.busyJobs[f.id()]; !wanted {
			f.finish(Removed)
			return
		}
		delete(e.busyJobs, f.id())
		use(m)
	})
}

// runJob sends a due job's message on, and reschedules or ends the job in the
// same record.
func (e *Engine) runJob(f flight, due int64) {
	e.withJob(f, due, func(m *message.Message) {
		s, _ := parseSchedule(m)
		if s == nil {
			s = &schedule{}
		}
		fired := int64(f.failures())
		change := message.Amendment{
			Envelope: m.Envelope, Reissue: true,
			Set:    []message.Property{{Name: jobIDProperty, Value: jobID(m)}},
			Remove: []string{message.ScheduledDelay, message.ScheduledPeriod, message.ScheduledRepeat, message.ScheduledCron},
		}
		if fired > 0 || s.cron != nil {
			change.ID = "ID:" + rand.Text()
		}
		if sent, ok := m.Field("JMSTimestamp").(int64); ok && sent > 0 && m.Expires > sent {
			change.Envelope.Expires = e.now + m.Expires - sent
		}
		e.post(e.newWalk(e.amended(m, &change), nil).from(m.Destination))

		switch {
		case fired < s.repeat:
			f.setFailures(int(fired) + 1)
			due = max(due+s.period, e.now)
		case s.cron != nil:
			f.setFailures(0)
			due = s.round(e.now)
		default:
			f.finish(Acknowledged)
			return
		}
		f.queue.update(f.placement(due))
		f.putBack(due)
	})
}

// manageJobs obeys a message to ActiveMQ's scheduler management topic.
func (c *Conn) manageJobs(request *message.Message) error {
	e := c.engine
	if err := c.client.permit(ActionManage, queueNamed(SchedulerQueue)); err != nil || e.scheduler == nil {
		return err
	}
	content, err := request.Content()
	if err != nil {
		return Refuse(ErrBadMessage, "%v", err)
	}
	action, _ := request.Field("AMQ_SCHEDULER_ACTION").(string)
	id, _ := request.Field(jobIDProperty).(string)
	start, _ := wholeNumber(request.Field("ACTION_START_TIME"))
	end, _ := wholeNumber(request.Field("ACTION_END_TIME"))
	switch action {
	case "BROWSE":
		err = c.checkSend(content.ReplyTo)
	case "REMOVE", "REMOVEALL":
	default:
		err = Refuse(ErrBadMessage, "AMQ_SCHEDULER_ACTION is %q; it must be BROWSE, REMOVE or REMOVEALL", action)
	}
	if err != nil {
		return err
	}
	chosen := func(p placement) bool {
		return p.due >= start && (end <= 0 || p.due <= end) && (action != "REMOVE" || p.group == groupHash(id))
	}
	for job, p := range e.busyJobs {
		if action != "BROWSE" && chosen(p) {
			delete(e.busyJobs, job)
			e.record.Remove(e.scheduler.id, job)
		}
	}
	for _, p := range e.scheduler.delayedMessages() {
		if !chosen(p) {
			continue
		}
		if f, _ := e.scheduler.takeDelayed(p); action == "BROWSE" {
			e.showJob(f, p.due, content.ReplyTo)
		} else {
			f.finish(Removed)
		}
	}
	return nil
}

func (e *Engine) showJob(f flight, due int64, replyTo message.Destination) {
	e.withJob(f, due, func(m *message.Message) {
		shown := e.amended(m, &message.Amendment{
			Envelope: message.Envelope{Destination: replyTo, Priority: m.Priority}, Reissue: true,
			OriginalDestination: m.Destination,
			Set:                 []message.Property{{Name: jobIDProperty, Value: jobID(m)}},
		})
		e.post(e.newWalk(shown, nil).from(replyTo))
		f.putBack(due)
	})
}
