package testrig

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Root returns the directory that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	require.NoError(t, err)
	return root
}

// Binary returns the path of a tidings binary built from the current sources.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	require.NoError(t, err)
	return path
}

// BinaryWith builds a tidings binary with a build tag, and returns its path.
func BinaryWith(t testing.TB, tag string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tidings-"+tag)
	require.NoError(t, runIn(Root(t), "go", "build", "-tags", tag, "-o", path, "./cmd/tidings"))
	return path
}

var findRoot = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
})

var buildBinary = sync.OnceValues(func() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	// The go command caches a test's result until a file that the test read changes.
	if _, err := hashSources(root); err != nil {
		return "", err
	}
	path := filepath.Join(root, "target", "tidings")
	return path, exclusively(root, func() error {
		return runIn(root, "go", "build", "-o", path, "./cmd/tidings")
	})
})

// BuildOnce runs a command in a directory, unless it has succeeded there since the
// directory's sources last changed. Test packages may call it at the same time.
// The command must keep its output under target/ or node_modules/.
func BuildOnce(t testing.TB, directory, program string, arguments ...string) {
	t.Helper()
	require.NoError(t, exclusively(directory, func() error {
		hash, err := hashSources(directory)
		if err != nil {
			return err
		}
		stamp := filepath.Join(directory, "target", "built-from")
		if built, err := os.ReadFile(stamp); err == nil && string(built) == hash {
			return nil
		}
		if err := os.RemoveAll(stamp); err != nil {
			return err
		}
		if err := runIn(directory, program, arguments...); err != nil {
			return err
		}
		return os.WriteFile(stamp, []byte(hash), 0o644)
	}))
}

// exclusively runs build while no other process builds in the directory.
func exclusively(directory string, build func() error) error {
	target := filepath.Join(directory, "target")
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(target, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return build()
}

func runIn(directory, program string, arguments ...string) error {
	command := exec.Command(program, arguments...)
	command.Dir = directory
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

// NotSources names the directories that hold only what tools make.
var NotSources = []string{".git", "target", "node_modules", "__pycache__", "dist", "tidings-data"}

func hashSources(directory string) (string, error) {
	hash := sha256.New()
	files := os.DirFS(directory)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(NotSources, entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		content, err := fs.ReadFile(files, path)
		fmt.Fprintf(hash, "%s %x\n", path, sha256.Sum256(content))
		return err
	})
	return hex.EncodeToString(hash.Sum(nil)), err
}
