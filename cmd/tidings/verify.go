package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/vfs"
)

// A verification is a journal's report, in an operator's terms.
type verification struct {
	Sound    bool     `json:"sound"`
	Messages int      `json:"messages"`
	Damage   []string `json:"damage,omitempty"`
	// Torn describes a last write that a start or a salvage leaves out.
	Torn string `json:"torn,omitempty"`
	// Lost counts messages by the address of their queue, or its number if that is unknown.
	Lost         map[string]int `json:"lost,omitempty"`
	Uncertain    bool           `json:"uncertain,omitempty"`
	SalvagedInto string         `json:"salvagedInto,omitempty"`
}

func newVerifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check the data of a stopped broker, and salvage what is sound",
		Long: `Read and check all the live data of a stopped broker. It changes nothing there.
--salvage copies all that is sound to a new directory, and reports what it could not save.`,
		Example: "  tidings verify --data /var/lib/tidings\n  tidings verify --data /var/lib/tidings --salvage /var/lib/tidings-saved",
		Args:    cobra.NoArgs,
	}
	data := addDataFlag(command, "the `directory` to check")
	into := command.Flags().String("salvage", "", "copy what is sound to this new `directory`")
	var p printer
	p.attach(command)
	command.RunE = func(*cobra.Command, []string) error {
		log, err := disk.Open(vfs.OS, *data, disk.Options{ReadOnly: true})
		if err != nil {
			return err
		}
		defer log.Close()
		v, err := verify(&p, log, *into)
		if err != nil {
			return err
		}
		v.Torn = log.Torn()
		if err := p.print(v, func(s *sheet) { s.verification(v) }); err != nil || v.Sound {
			return err
		}
		return exitError{errors.New(*data + " is damaged" + when(*into == "", "; restore a backup, or add --salvage DIRECTORY")), exitUnwell}
	}
	return command
}

func verify(p *printer, log journal.Log, into string) (v verification, err error) {
	bar := p.progress("verify", -1, true)
	defer bar.Close()
	log = watchedLog{log, func(bytes int) { _ = bar.Add(bytes) }}
	var report *journal.Report
	if into == "" {
		report = journal.Verify(log)
	} else if err := fillDirectory(into, func(target journal.Log) (err error) {
		report, err = journal.Salvage(log, target)
		return err
	}); err != nil {
		return v, err
	}
	v = verification{Sound: report.Sound(), Messages: report.Entries, Lost: map[string]int{}, Uncertain: report.Uncertain, SalvagedInto: into}
	for _, fault := range report.Damage {
		v.Damage = append(v.Damage, fault.Error())
	}
	var addresses map[journal.QueueID]string
	if into != "" && len(report.Lost) > 0 {
		addresses, err = addressesIn(into)
	}
	for _, lost := range report.Lost {
		address, known := addresses[lost.Queue]
		if !known {
			address = fmt.Sprint("queue number ", lost.Queue)
		}
		v.Lost[address]++
	}
	return v, err
}

// addressesIn names the queues of a sound data directory.
func addressesIn(directory string) (_ map[journal.QueueID]string, err error) {
	log, err := disk.Open(vfs.OS, directory, disk.Options{})
	if err != nil {
		return nil, err
	}
	j, err := journal.Open(log, journal.Options{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	return engine.Addresses(j)
}

// A watchedLog tells how much is read from it.
type watchedLog struct {
	journal.Log

	read func(bytes int)
}

func (l watchedLog) Read(at journal.Position, visit func(journal.Batch)) error {
	return l.Log.Read(at, func(b journal.Batch) {
		l.read(len(b.Data))
		visit(b)
	})
}

func (s *sheet) verification(v verification) {
	for _, fault := range v.Damage {
		s.line("damage: %s", fault)
	}
	for _, address := range slices.Sorted(maps.Keys(v.Lost)) {
		s.line("lost: %s of %s", counted(v.Lost[address], "message"), address)
	}
	if v.Torn != "" {
		s.line("trimmed by a start or a salvage: %s", v.Torn)
	}
	if v.Uncertain {
		s.line("Commits are damaged too: more messages may be missing, and consumed ones may be back.")
	}
	s.line("sound: %s%s", counted(v.Messages, "message"), when(v.SalvagedInto != "", ", copied to "+v.SalvagedInto))
}
