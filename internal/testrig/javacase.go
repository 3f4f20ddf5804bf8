package testrig

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A javaCase is the conversation with one case in the JVM, in lines of URL-encoded
// words. The other side is tidings.runner.Link.
type javaCase struct {
	t       *testing.T
	socket  net.Conn
	lines   *bufio.Reader
	broker  *Broker
	bus     *Bus // if the broker is one of its nodes
	proxies map[string]*Proxy
}

func dialRunner(t *testing.T, address string, request ...string) *javaCase {
	socket, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	c := &javaCase{t: t, socket: socket, lines: bufio.NewReader(socket), proxies: map[string]*Proxy{}}
	c.write(request...)
	return c
}

// serve does what the case asks until it gives its verdict.
func (c *javaCase) serve(shared *Broker) {
	c.broker = shared
	for {
		words := c.read()
		verb, argument := words[0], strings.Join(words[1:], " ")
		switch verb {
		case "pass":
			return
		case "fail":
			c.t.Fatal(argument)
		case "kill":
			require.NotSame(c.t, shared, c.broker, "a case must dedicate a broker before it kills one")
		}
		c.write(c.obey(verb, argument))
	}
}

func (c *javaCase) obey(verb, argument string) (answer string) {
	switch verb {
	case "dedicate":
		c.broker = StartBroker(c.t, argument)
	case "dedicate-bus":
		c.bus = StartBus(c.t, "", BusOptions{})
		c.broker = c.bus.Active("main")
	case "address":
		return c.address(c.broker, argument)
	case "standby-address":
		return c.address(c.bus.Others(c.broker)[0], argument)
	case "restart-in-turn":
		for _, node := range c.bus.Nodes {
			node.Stop()
			node.Start()
		}
	case "kill":
		c.broker.Kill()
	case "start":
		c.broker.Start()
	case "log":
		return c.broker.Output()
	case "get":
		return c.broker.Get(argument)
	case "proxy":
		proxy := StartProxy(c.t, c.address(c.broker, argument))
		c.proxies[proxy.Address] = proxy
		return proxy.Address
	case "cut":
		c.proxies[argument].Cut()
	case "strand":
		c.proxies[argument].Strand()
	case "stall":
		c.proxies[argument].Stall()
	case "resume":
		c.proxies[argument].Resume()
	default:
		c.t.Fatalf("the case made the unknown request %q", verb)
	}
	return ""
}

func (c *javaCase) address(b *Broker, listener string) string {
	addresses := map[string]string{"openwire": b.OpenWire, "amqp": b.AMQP, "stomp": b.STOMP, "http": b.HTTP}
	require.Contains(c.t, addresses, listener)
	return addresses[listener]
}

func (c *javaCase) read() []string {
	silence := 2 * Patience
	if *Full {
		silence *= 10
	}
	require.NoError(c.t, c.socket.SetReadDeadline(time.Now().Add(silence)))
	line, err := c.lines.ReadString('\n')
	require.NoError(c.t, err, "the case hung, or the JVM ended")
	words := strings.Split(strings.TrimSuffix(line, "\n"), " ")
	for i, word := range words {
		words[i], err = url.QueryUnescape(word)
		require.NoError(c.t, err)
	}
	return words
}

func (c *javaCase) write(words ...string) {
	encoded := make([]string, len(words))
	for i, word := range words {
		encoded[i] = url.QueryEscape(word)
	}
	_, err := fmt.Fprintln(c.socket, strings.Join(encoded, " "))
	require.NoError(c.t, err)
}
