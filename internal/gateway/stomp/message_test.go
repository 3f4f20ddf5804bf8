package stomp_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestHeadersArriveAsTheyWereSent(t *testing.T) {
	c := connect(t, start(t, "")).subscribe("/queue/a")
	c.send("/queue/a", "defaults", "JMSXUserID:someone", "redelivered:true", "message-id:mine")
	f := c.receive("defaults")[0]
	requireHeaders(t, f, "destination:/queue/a", "subscription:s", "persistent:true", "priority:4", "expires:0",
		"JMSXUserID:", "redelivered:", "content-length:", "property-types:", "original-destination:")
	assert.Regexp(t, "^ID:", f.Get("message-id"))

	headers := []string{
		"persistent:false", "priority:9", "expires:99999999999999", "timestamp:5", "correlation-id:c", "type:t",
		"reply-to:/topic/r", "JMSXGroupID:g", "JMSXGroupSeq:2", "content-type:text/xml", "plain: spaced ",
		"n:7", "property.priority:0.5", "raw:AP8=", "list:[1,{\"a\"\\c2}]", "property-types:n=int&priority=double&raw=bytes&list=json",
	}
	c.send("/queue/a", "all", headers...)
	headers[len(headers)-2] = `list:[1,{"a":2}]`
	requireHeaders(t, c.receive("all")[0], headers...)
}

func TestBodies(t *testing.T) {
	c := connect(t, start(t, ""))
	c.subscribe("/queue/a", "transformation:jms-map-json")
	const xstream = `{"map":{"entry":[{"string":["city","Oslo"]},{"string":"n","int":5},{"string":"b","byte-array":"AP8="}]}}`
	c.send("/queue/a", xstream, "transformation:jms-map-json")
	requireHeaders(t, c.receive(xstream)[0], "transformation:jms-map-json")
	c.do("UNSUBSCRIBE", "id:s")

	c.subscribe("/queue/a").send("/queue/a", `{"map":{"entry":{"string":"n","int":5}}}`, "transformation:jms-map-json")
	requireHeaders(t, c.receive(`{"n":5}`)[0], "amq-msg-type:map", "body-types:n=int")

	for _, body := range []struct {
		text      string
		sent, got []string
	}{
		{"", nil, []string{"content-length:", "amq-msg-type:"}},
		{"bytes", []string{"content-length:5"}, []string{"content-length:5", "amq-msg-type:"}},
		{"text", []string{"content-length:4", "amq-msg-type:text"}, []string{"content-length:"}},
		{"a\x00b", []string{"content-length:3", "amq-msg-type:TEXT"}, []string{"content-length:3", "amq-msg-type:text"}},
		{"caf\xe9", nil, []string{"content-length:4"}},
		{`{"z":9007199254740993,"a":[1.5,null,{"b":true}]}`, []string{"amq-msg-type:map"}, []string{"body-types:"}},
		{`["NaN",1,"x"]`, []string{"amq-msg-type:stream", "body-types:0=double&1=float"}, []string{"body-types:0=double&1=float"}},
	} {
		c.send("/queue/a", body.text, body.sent...)
		requireHeaders(t, c.receive(body.text)[0], body.got...)
	}
}

func TestScheduledMessagesComeLater(t *testing.T) {
	c := connect(t, start(t, "")).subscribe("/queue/a")
	inAnHour := strconv.FormatInt(time.Now().Add(time.Hour).UnixMilli(), 10)
	c.send("/queue/a", "by time", "AMQ_SCHEDULED_TIME:"+inAnHour)
	c.send("/queue/a", "by delay", "AMQ_SCHEDULED_DELAY:3600000")
	c.send("/queue/a", "soon", "AMQ_SCHEDULED_DELAY:1")
	c.receive("soon")
}

func TestADuplicateKeyDropsARepeat(t *testing.T) {
	c := connect(t, start(t, "")).subscribe("/queue/a")
	c.send("/queue/a", "once", "_AMQ_DUPL_ID:k")
	c.send("/queue/a", "twice", "_AMQ_DUPL_ID:k")
	c.send("/queue/a", "end")
	c.receive("once", "end")
}
