package bus

import (
	"strings"
	"testing"

	"github.com/tidings-mq/tidings/internal/testrig"
)

// A network is a proxy from each node to each other one.
type network struct {
	t     *testing.T
	links map[[2]int]*testrig.Proxy // by the nodes that dial and listen
}

func newNetwork(t *testing.T) *network { return &network{t, map[[2]int]*testrig.Proxy{}} }

// flags gives a node its proxies as peers. Nodes also dial the addresses that they
// hear of from each other, so each advertises one at which nothing listens.
func (n *network) flags(node int, addresses []string) []string {
	peers := []string{addresses[node]}
	for other, address := range addresses {
		if other != node {
			proxy := testrig.StartProxy(n.t, address)
			n.links[[2]int{node, other}] = proxy
			peers = append(peers, proxy.Address)
		}
	}
	return []string{"--bus", addresses[node], "--peers", strings.Join(peers, ","), "--bus-advertise", testrig.FreeAddress(n.t)}
}

// part stops all traffic between a node and some others, without a word to either side.
func (n *network) part(node int, others ...int) {
	for _, other := range others {
		n.links[[2]int{node, other}].Hold()
		n.links[[2]int{other, node}].Hold()
	}
}

// heal lets what was held arrive late, or else resets the node's connections.
func (n *network) heal(node int, late bool) {
	for ends, link := range n.links {
		if !late && (ends[0] == node || ends[1] == node) {
			link.Cut()
		}
		link.Release()
	}
}
