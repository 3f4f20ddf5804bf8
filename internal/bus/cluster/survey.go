package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// surveyTimeout is the wait for a server that is said to be online and does not answer.
const surveyTimeout = time.Second

// A serverState is what one NATS server says of itself.
type serverState struct {
	name string
	*server.JSInfo
}

var withStreams = server.JSzOptions{Accounts: true, Streams: true}

func (c *Cluster) localState() serverState {
	options := withStreams
	info, err := c.embedded.server.Load().Jsz(&options)
	if err != nil {
		info = &server.JSInfo{Disabled: true}
	}
	return serverState{c.options.Node, info}
}

func metaLeader(s serverState) string {
	if s.Meta == nil {
		return ""
	}
	return s.Meta.Leader
}

// members lists the servers of the cluster as its leader knows them, or nothing
// if the leader is not among the states.
func members(states []serverState) []Node {
	for _, s := range states {
		if metaLeader(s) == s.name {
			nodes := []Node{{Name: s.name, Online: true}}
			for _, peer := range s.Meta.Replicas {
				nodes = append(nodes, Node{Name: peer.Name, Online: !peer.Offline})
			}
			return nodes
		}
	}
	return nil
}

func answered(states []serverState, name string) bool {
	return slices.ContainsFunc(states, func(s serverState) bool { return s.name == name })
}

// survey asks all the servers, and returns the states of those that answer in time.
func (c *Cluster) survey(ctx context.Context) ([]serverState, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	if c.system == nil {
		return surveyMonitors(ctx, strings.Split(c.options.SystemURL, ","))
	}
	replies, err := c.system.SubscribeSync(c.system.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	request, _ := json.Marshal(withStreams) // It has only plain fields.
	if err := c.system.PublishRequest("$SYS.REQ.SERVER.PING.JSZ", replies.Subject, request); err != nil {
		return nil, err
	}
	var states []serverState
	for !c.complete(states) {
		m, err := replies.NextMsgWithContext(ctx)
		if err != nil && len(states) == 0 {
			return nil, fmt.Errorf("no NATS server answers the system account: %w", err)
		} else if err != nil {
			break
		}
		var reply struct {
			Server struct{ Name string }
			Data   *server.JSInfo
		}
		if json.Unmarshal(m.Data, &reply) == nil && reply.Data != nil {
			states = append(states, serverState{reply.Server.Name, reply.Data})
		}
	}
	return states, nil
}

// complete reports whether no more answers are to be expected.
func (c *Cluster) complete(states []serverState) bool {
	if c.embedded != nil {
		return len(states) > c.embedded.server.Load().NumRemotes()
	}
	nodes := members(states)
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n Node) bool { return n.Online && !answered(states, n.Name) })
}

func surveyMonitors(ctx context.Context, monitors []string) ([]serverState, error) {
	states, failures := make([]serverState, len(monitors)), make([]error, len(monitors))
	var requests sync.WaitGroup
	for i, monitor := range monitors {
		requests.Go(func() {
			base := strings.TrimSuffix(strings.TrimSpace(monitor), "/")
			var varz server.Varz
			if failures[i] = getJSON(ctx, base+"/varz", &varz); failures[i] == nil {
				states[i].name = varz.Name
				failures[i] = getJSON(ctx, base+"/jsz?accounts=true&streams=true", &states[i].JSInfo)
			}
		})
	}
	requests.Wait()
	if states = slices.DeleteFunc(states, func(s serverState) bool { return s.JSInfo == nil }); len(states) == 0 {
		return nil, errors.Join(failures...)
	}
	return states, nil
}

func getJSON(ctx context.Context, url string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", request.URL.Redacted(), response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// command makes a request of JetStream that only the system account may.
func (c *Cluster) command(ctx context.Context, subject string, request any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	m, err := c.system.RequestWithContext(ctx, subject, body)
	if err != nil {
		return err
	}
	var reply server.ApiResponse
	if err := json.Unmarshal(m.Data, &reply); err != nil {
		return err
	}
	return reply.ToError()
}
