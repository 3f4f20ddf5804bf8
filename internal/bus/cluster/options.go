package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/tidings-mq/tidings/internal/journal/disk"
)

// Options say how a node reaches NATS: with Listen and Peers, or with URL and SystemURL.
type Options struct {
	Node string
	// Data is the node's data directory.
	Data string

	// Listen is where the embedded server meets its peers. Advertise is the address
	// by which they know it, if that differs. Peers may include the node itself.
	Listen, Advertise string
	Peers             []string
	// Credentials is a file from [NewCredentials]. It is required off loopback. For an
	// external cluster it may hold a NATS creds file, certificates and a key.
	Credentials string
	// HasUsers makes Credentials required on loopback too.
	HasUsers bool

	// URL lists the servers of an external cluster. SystemURL reaches them as a user
	// of the system account, or lists their HTTP monitoring addresses.
	URL, SystemURL string

	// StoreBytes bounds each engine's log. All three are as in [disk.Options].
	StoreBytes, ScratchBytes, MinFreeBytes int64
	// Silence and Timeout override those of each engine's log.
	Silence, Timeout time.Duration
	Log              *slog.Logger
}

func (o Options) limits() disk.Options {
	return disk.Options{StoreBytes: o.StoreBytes, ScratchBytes: o.ScratchBytes, MinFreeBytes: o.MinFreeBytes}
}

// Check finds the mistakes that show without I/O.
func (o Options) Check() error {
	switch {
	case o.Node == "":
		return errors.New("a node of a bus needs a name; set --node")
	case o.URL != "" && (o.Listen != "" || len(o.Peers) > 0):
		return errors.New("--nats uses an external cluster, so it cannot go with --bus or --peers")
	case o.URL != "" && o.SystemURL == "":
		return errors.New("NATS tells only its system account whether it syncs every write; set --nats-system to a URL " +
			"with a user of that account, or to the monitoring addresses of all servers, such as http://nats1:8222,http://nats2:8222")
	case o.URL != "":
		return o.checkURLs(o.Credentials != "")
	case len(o.Peers) < 2:
		return fmt.Errorf("a bus needs at least three nodes, and --peers lists %d; list the --bus address of each", len(o.Peers))
	case len(slices.Compact(slices.Sorted(slices.Values(o.Peers)))) < len(o.Peers):
		return errors.New("--peers lists an address twice; list each node once")
	}
	for _, address := range append([]string{o.Listen, cmp.Or(o.Advertise, o.Listen)}, o.Peers...) {
		host, _, err := splitAddress(address)
		if err != nil {
			return err
		}
		if o.Credentials == "" && !isLoopback(host) {
			return fmt.Errorf("%s is not on loopback, so traffic between nodes needs TLS and a credential; %s", address, makeCredentials)
		}
	}
	if o.Credentials == "" && o.HasUsers {
		return errors.New("the broker has users, yet any process on this machine could join the bus and bypass them; " + makeCredentials)
	}
	return nil
}

const makeCredentials = "run tidings bus credentials bus.pem, copy that file to every node, and set --bus-credentials"

func splitAddress(address string) (host string, port int, err error) {
	host, text, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(text, 10, 32)
	if err != nil || number == 0 || number > 65535 {
		return "", 0, fmt.Errorf("%q is not an address for --bus or --peers; write HOST:PORT, with a port from 1 to 65535", address)
	}
	return host, int(number), nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
