package interop

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// TestAcrossProtocols runs the ActiveMQ client, Qpid JMS and stomp.py together. Each
// describes what it sends and what it receives, in the same words.
func TestAcrossProtocols(t *testing.T) {
	t.Parallel()
	const (
		headers    = " priority=7 persistent=true "
		properties = " reply-to=/topic/answers JMSXGroupID=g JMSXGroupSeq=3 aBoolean=boolean:true aByte=byte:-1 " +
			`aDouble=double:2.0 aFloat=float:1.5 aLong=long:9007199254740993 aShort=short:2 aString=string:a:b\c é anInt=int:3 `
		items = "0=boolean:true 1=byte:-1 2=short:2 3=int:3 4=long:9007199254740993 5=float:1.5 6=double:2.0 " +
			"7=string:é 8=bytes:AP8= 9=char:c"
	)
	bodies := map[string]string{
		"none": "", "text": "Z3LDvMOfIPCfmIAAIQ==", "bytes": "AP8=", "map": items, "stream": items, "object": "rO0ABXQABm9wYXF1ZQ==",
	}
	protocols := []string{"openwire", "amqp", "stomp"}
	reports := runAgents(t)

	for _, from := range protocols {
		for _, to := range protocols {
			pair := from + " " + to
			t.Run(from+" to "+to, func(t *testing.T) {
				for kind, body := range bodies {
					received := reports["received "+pair+" "+kind]
					assert.Equal(t, reports["sent "+pair+" "+kind], received)
					assert.Contains(t, received, "correlation-id=c-1 type="+kind+headers)
					assert.Contains(t, received, properties+kind+" "+body)
				}
				assert.Equal(t, to+" answers "+from+", correlated true", reports["reply "+pair])
			})
		}
	}
	t.Run("one subscription is shared", func(t *testing.T) {
		var jobs, taken []string
		for job := range 30 {
			jobs = append(jobs, strconv.Itoa(job))
		}
		for _, protocol := range protocols {
			taken = append(taken, strings.Fields(reports["share "+protocol])...)
		}
		assert.ElementsMatch(t, jobs, taken)
	})
}

func runAgents(t *testing.T) (reports map[string]string) {
	interpreter := testrig.Python(t)
	b := testrig.StartBroker(t, "subscriptions: {workers: {topic: jobs}}")
	agents := []*testrig.Process{
		testrig.StartJava(t, "jakarta", "tidings.across.Agent", b.OpenWire, b.AMQP),
		testrig.StartScript(t, b, interpreter, "python/across_agent.py"),
	}
	reports = map[string]string{}
	for _, agent := range agents {
		agent.AwaitOutput("done\t")
		for line := range strings.SplitSeq(agent.Output(), "\n") {
			key, value, _ := strings.Cut(line, "\t")
			reports[key] = value
		}
	}
	return reports
}
