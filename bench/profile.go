//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/pprof"

	"golang.org/x/sync/errgroup"

	"github.com/tidings-mq/tidings/internal/workload"
)

// profile runs a cell of Tidings once more, unmeasured, and writes CPU profiles of the broker and of this process.
func (c *cell) profile(ctx context.Context) error {
	base := filepath.Join(c.lab.out, c.String())
	return c.whileWarm(ctx, c.workload, func(ctx context.Context, trial *workload.Trial) error {
		var own bytes.Buffer
		if err := pprof.StartCPUProfile(&own); err != nil {
			return err
		}
		var fetching errgroup.Group
		fetching.Go(func() error { return c.fetchProfile(ctx, base+".broker.pprof") })
		_, err := trial.Flow(ctx, c.client.producer(c.server), c.lab.length)
		pprof.StopCPUProfile()
		c.lab.log.Printf("profiles: %s.{broker,client}.pprof", base)
		return errors.Join(err, fetching.Wait(), os.WriteFile(base+".client.pprof", own.Bytes(), 0o644))
	})
}

func (c *cell) fetchProfile(ctx context.Context, path string) error {
	profile, err := fetch(ctx, fmt.Sprintf(
		"http://%s/debug/pprof/profile?seconds=%.0f", c.server.addresses["http"], math.Ceil(c.lab.length.Seconds())))
	if err != nil {
		return err
	}
	return os.WriteFile(path, profile, 0o644)
}
