package testrig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// shownBytes bounds how much of a process's output a failed test shows.
const shownBytes = 8 << 10

// A Process is a program that a test may kill and start again.
type Process struct {
	t         testing.TB
	program   string
	arguments []string
	output    *os.File

	command *exec.Cmd
	exited  chan struct{}
}

// StartProcess starts a program, and kills it when the test ends.
func StartProcess(t testing.TB, program string, arguments ...string) *Process {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	p := &Process{t: t, program: program, arguments: arguments, output: output}
	p.Start()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			all := p.Output()
			t.Logf("the output of %s ends:\n%s", filepath.Base(program), all[max(0, len(all)-shownBytes):])
		}
		require.NoError(t, output.Close())
	})
	return p
}

// Start runs the program again after it has ended.
func (p *Process) Start() {
	p.t.Helper()
	command, exited := exec.Command(p.program, p.arguments...), make(chan struct{})
	command.Stdout, command.Stderr = p.output, p.output
	command.SysProcAttr = dieWithParent()
	require.NoError(p.t, command.Start())
	p.command, p.exited = command, exited
	go func() {
		_ = command.Wait() // The outcome is in ProcessState.
		close(exited)
	}()
}

// Kill ends the process with SIGKILL and waits until it is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // It may have ended already.
	<-p.exited
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.command.Process.Signal(signal))
}

// Stop sends SIGTERM and requires a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	require.Zero(p.t, p.Wait(), "exit code of %s", p.program)
}

// Wait returns the exit code once the process has ended.
func (p *Process) Wait() int {
	p.t.Helper()
	p.Await("it exits", p.hasExited)
	return p.command.ProcessState.ExitCode()
}

// PID returns the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Output returns all that the program has written, over all its runs.
func (p *Process) Output() string {
	p.t.Helper()
	output, err := os.ReadFile(p.output.Name())
	require.NoError(p.t, err)
	return string(output)
}

// AwaitOutput waits until the program has written a text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await("it writes "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// Await waits until a condition holds, and fails at once if the process ends first.
func (p *Process) Await(what string, condition func() bool) {
	p.t.Helper()
	deadline := time.Now().Add(Patience)
	for {
		exited := p.hasExited()
		switch {
		case condition():
			return
		case exited:
			p.t.Fatalf("%s ended (%s) while the test waited until %s", p.program, p.command.ProcessState, what)
		case time.Now().After(deadline):
			p.t.Fatalf("%s: gave up waiting until %s", p.program, what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
