// Package testrig runs the real tidings binary, and real clients beside it, for
// tests. Whatever it starts listens on loopback, ends with the test that started
// it, and has its output shown if that test fails.
package testrig

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Patience is how long to wait for what must happen. It is long because test
// machines are busy.
const Patience = 60 * time.Second

// Full asks for the full size of the tests that are scaled down by default.
var Full = flag.Bool("full", false, "run scaled-down tests at their full size")

// Need skips the test unless a program is on the PATH. With CI=true it fails the
// test instead, so that a green run has run everything.
func Need(t testing.TB, program, install string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		Missing(t, program, install)
	}
}

// Missing skips the test for want of something, or fails it with CI=true.
func Missing(t testing.TB, what, install string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: install %s", what, install)
	}
	t.Skipf("%s is missing: install %s", what, install)
}

// FreeAddress returns a loopback address that stays free for the whole test, even
// while its server is down. The port lies below the range that the system gives to
// outgoing connections, and holding its UDP twin keeps other tests from choosing it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const first, count, attempts = 10_000, 20_000, 100
	for range attempts {
		address := fmt.Sprintf("127.0.0.1:%d", first+rand.IntN(count))
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = reservation.Close() })
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	t.Fatalf("found no free loopback port in %d attempts", attempts)
	return ""
}
