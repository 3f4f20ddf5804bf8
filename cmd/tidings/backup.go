package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// A written is the result of backup or restore.
type written struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

func newBackupCommand() *cobra.Command {
	command := addYesFlag(&cobra.Command{
		Use:     "backup FILE",
		Short:   "Save all that a running broker has confirmed",
		Long:    "Save all that a running broker had confirmed when the backup began. A FILE of - is standard output.",
		Example: "  tidings backup monday.backup\n  tidings backup - | zstd > monday.backup.zst",
		Args:    cobra.ExactArgs(1),
	})
	return operate(command, func(o *operator, files []string) error {
		if files[0] == "-" {
			_, err := download(o, command.OutOrStdout())
			return err
		}
		if _, err := os.Stat(files[0]); err == nil {
			if err := o.confirm("Replace %s?", files[0]); err != nil {
				return err
			}
		}
		bytes, err := downloadTo(o, files[0])
		if err != nil {
			return err
		}
		return o.print(written{files[0], bytes}, func(s *sheet) { s.line("saved %s in %s", humanize.IBytes(uint64(bytes)), files[0]) })
	})
}

// downloadTo gives the file its name only once it is whole and synced.
func downloadTo(o *operator, name string) (int64, error) {
	partial, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".*.partial")
	if err != nil {
		return 0, err
	}
	defer os.Remove(partial.Name())
	bytes, err := download(o, partial)
	if err = errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(partial.Name(), name); err != nil {
		return 0, err
	}
	return bytes, vfs.OS.SyncDir(filepath.Dir(name))
}

func download(o *operator, to io.Writer) (int64, error) {
	backup, err := o.client.Open(o.ctx, http.MethodGet, "/backup", nil, nil)
	if err != nil {
		return 0, err
	}
	defer backup.Close()
	bar := o.progress("backup", -1, true)
	defer bar.Close()
	bytes, err := io.Copy(io.MultiWriter(to, bar), backup)
	if err != nil {
		return bytes, fmt.Errorf("the backup broke off after %s: %w", humanize.IBytes(uint64(bytes)), err)
	}
	return bytes, nil
}

func addDataFlag(command *cobra.Command, usage string) *string {
	data := command.Flags().String("data", config.DefaultData, usage)
	fromEnvironment(command.Flags(), "data")
	return data
}

func newRestoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Make a new data directory from a backup",
		Long:    "Make a data directory from a backup. The directory must be new or empty. A FILE of - is standard input.",
		Example: "  tidings restore monday.backup --data /var/lib/tidings\n  zstdcat monday.backup.zst | tidings restore -",
		Args:    cobra.ExactArgs(1),
	}
	data := addDataFlag(command, "the `directory` to fill")
	var p printer
	p.attach(command)
	command.RunE = func(_ *cobra.Command, files []string) error {
		backup, size := command.InOrStdin(), int64(-1)
		if files[0] != "-" {
			file, err := os.Open(files[0])
			if err != nil {
				return err
			}
			defer file.Close()
			if info, err := file.Stat(); err == nil {
				size = info.Size()
			}
			backup = file
		}
		bar := p.progress("restore", size, true)
		err := fillDirectory(*data, func(into journal.Log) error {
			defer bar.Close()
			err := journal.Restore(io.TeeReader(interruptible(command.Context(), backup), bar), into)
			size = bar.State().CurrentNum
			return err
		})
		if err != nil {
			return err
		}
		return p.print(written{*data, size}, func(s *sheet) { s.line("restored into %s", *data) })
	}
	return command
}

// fillDirectory has fill write and close a new journal. After a failure the
// directory is empty again, ready for another try.
func fillDirectory(directory string, fill func(journal.Log) error) error {
	if entries, err := os.ReadDir(directory); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; move it aside, or choose another directory", directory)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log, err := disk.Open(vfs.OS, directory, disk.Options{})
	if err != nil {
		return err
	}
	if err = fill(log); err != nil {
		entries, _ := os.ReadDir(directory)
		for _, entry := range entries {
			err = errors.Join(err, os.Remove(filepath.Join(directory, entry.Name())))
		}
	}
	return err
}
