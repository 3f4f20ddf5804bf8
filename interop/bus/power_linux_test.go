package bus

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var powerCuts = flag.Int("power-cuts", 0, "power cuts that each bus suffers; they need root, to mount loop devices")

// TestPowerCuts stops all nodes at once, and drops what their file systems have not synced.
func TestPowerCuts(t *testing.T) {
	if *powerCuts == 0 {
		t.Skip("give -power-cuts")
	}
	t.Parallel()
	runTrials(t, func(r *trial, l layout) []fault {
		volumes := []*volume{newVolume(r.t), newVolume(r.t), newVolume(r.t)}
		r.start(l, *program, func(node int) []string { return []string{"--data", filepath.Join(volumes[node].directory, "data")} })
		return slices.Repeat([]fault{{"power cut of all", func(r *trial) {
			r.killAllAnd(func() {
				for _, v := range volumes {
					v.cutPower()
				}
			})
		}}}, *powerCuts)
	})
}

// A volume is an ext4 file system in a file.
type volume struct {
	t                *testing.T
	image, directory string
}

func newVolume(t *testing.T) *volume {
	v := &volume{t, filepath.Join(t.TempDir(), "image"), t.TempDir()}
	v.run("mkfs.ext4", "-q", "-E", "lazy_itable_init,lazy_journal_init", v.image, "4G")
	v.mount()
	t.Cleanup(func() { v.run("umount", v.directory) })
	return v
}

func (v *volume) mount() { v.run("mount", "-o", "loop,noinit_itable", v.image, v.directory) }

func (v *volume) run(program string, arguments ...string) {
	output, err := exec.Command(program, arguments...).CombinedOutput()
	require.NoError(v.t, err, "%s: %s", program, output)
}

// cutPower has ext4 drop its unwritten pages and its open transaction, and then recover.
func (v *volume) cutPower() {
	const shutDown, withoutFlushing = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN and EXT4_GOING_FLAGS_NOLOGFLUSH
	canary := filepath.Join(v.directory, "canary")
	require.NoError(v.t, os.RemoveAll(canary))
	require.NoError(v.t, os.WriteFile(canary, []byte("unsynced"), 0o600))

	root, err := os.Open(v.directory)
	require.NoError(v.t, err)
	var own, parent unix.Stat_t
	require.NoError(v.t, unix.Fstat(int(root.Fd()), &own))
	require.NoError(v.t, unix.Stat(filepath.Dir(v.directory), &parent))
	require.NotEqual(v.t, parent.Dev, own.Dev, "the volume is not mounted, so this would shut down the machine's file system")
	require.NoError(v.t, unix.IoctlSetPointerInt(int(root.Fd()), shutDown, withoutFlushing))
	require.NoError(v.t, root.Close())
	v.run("umount", v.directory)
	v.mount()

	left, _ := os.ReadFile(canary) // It is most likely gone.
	require.NotEqual(v.t, "unsynced", string(left), "the cut dropped nothing")
}
