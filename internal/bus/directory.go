package bus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// markFile, in a data directory, names the node that the directory belongs to.
const markFile = "node"

func owner(directory string) (node string, err error) {
	text, err := os.ReadFile(filepath.Join(directory, markFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

// CheckDirectory refuses a data directory that belongs to another node. For a lone
// broker, whose node is "", that is any node's: it would start without the messages.
func CheckDirectory(directory, node string) error {
	switch owner, err := owner(directory); {
	case err != nil || owner == "" || owner == node:
		return err
	case node == "":
		return fmt.Errorf("%s belongs to the node %s of a bus, and a lone broker cannot read it; "+
			"start with --node %[2]s and its bus's flags, or restore a backup into another directory", directory, owner)
	default:
		return fmt.Errorf("%s belongs to the node %s; start with --node %[2]s, or give %s a directory of its own", directory, owner, node)
	}
}

func markDirectory(directory, node string) error {
	if marked, err := owner(directory); err != nil || marked != "" {
		return err
	}
	return maybe.WriteFile(filepath.Join(directory, markFile), []byte(node+"\n"), 0o600)
}
