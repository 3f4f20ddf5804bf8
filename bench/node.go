//go:build linux

package main

import (
	"fmt"
	"net/http"
)

// clusterListener names the address at which a replicated node meets its peers.
const clusterListener = "cluster"

// A node is one process of a server.
type node struct {
	*server
	id        string
	directory string
	addresses map[string]string // by listener
	process   *process          // nil when not running
}

func (n *node) start() error {
	command, err := n.command(n)
	if err != nil {
		return err
	}
	log := n.name
	if n.replicated {
		log += "." + n.id
	}
	n.process, err = startProcess(command, n.lab.logOf(log))
	return err
}

func (n *node) ready() error {
	address, ok := n.addresses["http"]
	if !ok {
		for _, listener := range n.listeners {
			if err := accepts("tcp", n.addresses[listener]); err != nil {
				return err
			}
		}
		return nil
	}
	response, err := (&http.Client{Timeout: startPatience}).Get("http://" + address + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %s", response.Status)
	}
	return nil
}

// peers lists the cluster addresses of all nodes.
func (n *node) peers() (addresses []string) {
	for _, peer := range n.nodes {
		addresses = append(addresses, peer.addresses[clusterListener])
	}
	return addresses
}
