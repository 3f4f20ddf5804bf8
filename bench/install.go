//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// execute runs a command to its end and returns its output.
func execute(command *exec.Cmd) (string, error) {
	output, err := command.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%w; install it, or leave out what needs it with -brokers and -clients", err)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

func moduleRoot(ctx context.Context) (string, error) {
	goMod, err := execute(exec.CommandContext(ctx, "go", "env", "GOMOD"))
	return filepath.Dir(goMod), err
}

func (l *lab) buildTidings(ctx context.Context) (string, error) {
	if l.binary != "" {
		return filepath.Abs(l.binary)
	}
	binary := filepath.Join(l.root, "target", "bench", "tidings")
	_, err := execute(exec.CommandContext(ctx, "go", "build", "-C", l.root, "-o", binary, "./cmd/tidings"))
	return binary, err
}

// installOnce has install fill a directory in the user's cache, unless the program is there already.
func installOnce(name, program string, install func(directory string) *exec.Cmd) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	directory := filepath.Join(cache, "tidings-bench", name)
	path := filepath.Join(directory, program)
	if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		_, err = execute(install(directory))
	}
	return path, err
}

func (l *lab) installNATS(ctx context.Context) (string, error) {
	return installOnce("nats-"+natsVersion, "nats-server", func(directory string) *exec.Cmd {
		command := exec.CommandContext(ctx, "go", "install", "github.com/nats-io/nats-server/v2@v"+natsVersion)
		command.Env = append(os.Environ(), "GOBIN="+directory)
		return command
	})
}

func (l *lab) installRabbitMQ(ctx context.Context) (string, error) {
	return installOnce("rabbitmq-"+rabbitVersion, "bin/rabbitmq-server", func(directory string) *exec.Cmd {
		return exec.CommandContext(ctx, "micromamba", "create", "--yes", "--prefix", directory,
			"--channel", "conda-forge", "rabbitmq-server="+rabbitVersion)
	})
}

// buildJava compiles a module of bench/java, unless nothing there has changed, and returns its target directory.
func (l *lab) buildJava(ctx context.Context, module string) (string, error) {
	project := filepath.Join(l.root, "bench", "java")
	target := filepath.Join(project, module, "target")
	stamp := filepath.Join(target, "built")
	sources, _ := fs.Glob(os.DirFS(project), module+"/src/tidings/bench/*") // The pattern is well formed.
	if newerThanAll(stamp, project, append(sources, "pom.xml", module+"/pom.xml")) {
		return target, nil
	}
	_, err := execute(exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", project, "--projects", module, "compile"))
	if err != nil {
		return "", err
	}
	return target, os.WriteFile(stamp, nil, 0o644)
}

func newerThanAll(path, directory string, others []string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	for _, name := range others {
		if other, err := os.Stat(filepath.Join(directory, name)); err != nil || other.ModTime().After(info.ModTime()) {
			return false
		}
	}
	return true
}

// javaCommand runs a class from a target directory, with the collector that gives the most throughput.
func (l *lab) javaCommand(target, class string, arguments ...string) (*exec.Cmd, error) {
	libraries, err := os.ReadFile(filepath.Join(target, "classpath"))
	flags := []string{
		"-XX:+UseParallelGC", "-Xms1g", "-Xmx4g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-XX:-UseDynamicNumberOfCompilerThreads", // A thread that ends takes its CPU time out of sight.
		"-Djava.library.path=" + filepath.Join(target, "lib", "linux-x86_64"),
	}
	program := []string{"-cp", filepath.Join(target, "classes") + ":" + string(libraries), "tidings.bench." + class}
	return exec.Command("java", slices.Concat(flags, l.identity.javaFlags(), program, arguments)...), err
}
