package testrig

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// casesAtOnce exceeds the number of cores because cases mostly wait.
const casesAtOnce = 6

// StartJava runs a main class from a Maven module of interop/java.
func StartJava(t testing.TB, module, class string, arguments ...string) *Process {
	t.Helper()
	Need(t, "java", "a JDK, version 17 or later")
	Need(t, "mvn", "Maven")
	BuildOnce(t, javaPath(t), "mvn", "--batch-mode", "--quiet", "compile")
	libraries, err := os.ReadFile(javaPath(t, module, "target", "classpath"))
	require.NoError(t, err)
	classpath := javaPath(t, module, "target", "classes") + string(os.PathListSeparator) + string(libraries)
	return StartProcess(t, "java", append([]string{
		"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xshare:auto", "-Xms128m",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		fmt.Sprintf("-Dtidings.full=%t", *Full),
		"-cp", classpath, class,
	}, arguments...)...)
}

func javaPath(t testing.TB, elements ...string) string {
	return filepath.Join(Root(t), "interop", "java", filepath.Join(elements...))
}

// A JVM runs the cases of one Maven module of interop/java as subtests. Cases
// share the JVM, and also one broker unless they ask for their own.
type JVM struct {
	module  string
	address string
	shared  *Broker
	slots   chan struct{}
}

// StartJVM starts the case runner of a module: "jakarta" or "javax".
func StartJVM(t *testing.T, module string) *JVM {
	t.Helper()
	return StartJVMFor(t, module, StartBroker(t, ""))
}

// StartJVMFor is like [StartJVM], but its cases share the given broker.
func StartJVMFor(t *testing.T, module string, shared *Broker) *JVM {
	t.Helper()
	j := &JVM{module: module, shared: shared, address: FreeAddress(t), slots: make(chan struct{}, casesAtOnce)}
	_, port, err := net.SplitHostPort(j.address)
	require.NoError(t, err)
	runner := StartJava(t, module, "tidings.runner.Runner", port)
	runner.AwaitOutput("runner ready")
	return j
}

// Run runs the cases of every class named *Cases in the given packages below
// "tidings", through one flavour of client. A subtest's name is flavour/Class/case,
// without the suffix "Cases".
func (j *JVM) Run(t *testing.T, flavour string, packages ...string) {
	t.Run(flavour, func(t *testing.T) {
		var classes sync.WaitGroup
		defer classes.Wait()
		for _, name := range packages {
			sources, err := filepath.Glob(javaPath(t, j.module, "src", "tidings", name, "*Cases.java"))
			require.NoError(t, err)
			require.NotEmpty(t, sources, "package %s has no cases", name)
			for _, source := range sources {
				title := strings.TrimSuffix(filepath.Base(source), "Cases.java")
				classes.Go(func() {
					t.Run(title, func(t *testing.T) { j.runClass(t, "tidings."+name+"."+title+"Cases", flavour) })
				})
			}
		}
	})
}

func (j *JVM) runClass(t *testing.T, class, flavour string) {
	var cases sync.WaitGroup
	defer cases.Wait()
	for _, method := range dialRunner(t, j.address, "list", class, flavour).read() {
		if method == "" {
			t.Skipf("no case applies to %s", flavour)
		}
		j.slots <- struct{}{}
		cases.Go(func() {
			defer func() { <-j.slots }()
			t.Run(method, func(t *testing.T) {
				dialRunner(t, j.address, "run", class, flavour, method).serve(j.shared)
			})
		})
	}
}
