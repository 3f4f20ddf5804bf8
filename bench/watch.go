//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tidings-mq/tidings/internal/workload"
)

// watchedPaths are what Prometheus scrapes, and what the console's overview page polls.
var watchedPaths = []string{"/metrics", "/api/v1/overview", "/api/v1/flow?limit=14", "/api/v1/findings?limit=3"}

// A watchedClient is the Go client, with the broker polled every second while its consumers are attached.
type watchedClient struct {
	workload.AMQP
	httpAddress string
}

func (c watchedClient) Consumer(ctx context.Context, job *workload.Job, connection int, inbox *workload.Inbox) (func() error, error) {
	if connection == 0 {
		// The first poll builds the API, which an open console has behind it.
		if err := c.poll(ctx); err != nil {
			return nil, err
		}
		go func() { inbox.Fail(c.watch(ctx)) }()
	}
	return c.AMQP.Consumer(ctx, job, connection, inbox)
}

// watch polls until that fails, as it does once ctx has ended.
func (c watchedClient) watch(ctx context.Context) error {
	for ticks := time.Tick(time.Second); ; <-ticks {
		if err := c.poll(ctx); err != nil {
			return err
		}
	}
}

func (c watchedClient) poll(ctx context.Context) error {
	for _, path := range watchedPaths {
		if _, err := fetch(ctx, "http://"+c.httpAddress+path); err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the body at a URL, which must answer 200.
func fetch(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
