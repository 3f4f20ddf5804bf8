//go:build linux

package main

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/prometheus/procfs/blockdevice"
	"golang.org/x/sys/unix"
)

// A machine is the hardware, with the two costs that no confirmed send can avoid.
type machine struct {
	CPU       string        `json:"cpu"`
	Cores     int           `json:"cores"`
	Go        string        `json:"go"`
	Sync      time.Duration `json:"syncNanoseconds"`      // to overwrite 4 KiB durably
	RoundTrip time.Duration `json:"roundTripNanoseconds"` // of one byte over loopback TCP
}

func probeMachine(scratch string) (m machine, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return m, err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return m, err
	}
	m = machine{CPU: cpus[0].ModelName, Cores: runtime.NumCPU(), Go: runtime.Version()}
	if m.Sync, err = probeSync(scratch); err != nil {
		return m, err
	}
	m.RoundTrip, err = probeRoundTrip()
	return m, err
}

func probeSync(directory string) (time.Duration, error) {
	reserved, err := os.CreateTemp(directory, "tidings-bench-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(reserved.Name())
	defer reserved.Close()
	file, err := os.OpenFile(reserved.Name(), os.O_WRONLY|syscall.O_DSYNC, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	page := make([]byte, 4096)
	return medianTime(func() error {
		_, err := file.WriteAt(page, 0)
		return err
	})
}

func probeRoundTrip() (time.Duration, error) {
	listener, err := listenOnLoopback()
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	defer near.Close()
	far, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, far) // The near end sees any failure.
	}()
	one := make([]byte, 1)
	return medianTime(func() error {
		_, writeErr := near.Write(one)
		_, readErr := near.Read(one)
		return errors.Join(writeErr, readErr)
	})
}

// diskWritten is the number of bytes written so far to the device that holds a directory, or zero
// if it is on none. A process's own count will not do: it charges a whole folio, up to 2 MiB,
// for each small write between syncs.
func diskWritten(directory string) (uint64, error) {
	const sectorBytes = 512
	var file unix.Stat_t
	if err := unix.Stat(directory, &file); err != nil {
		return 0, err
	}
	devices, err := blockdevice.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	disks, err := devices.ProcDiskstats()
	for _, disk := range disks {
		if unix.Mkdev(disk.MajorNumber, disk.MinorNumber) == file.Dev {
			return disk.WriteSectors * sectorBytes, nil
		}
	}
	return 0, err
}

func medianTime(operation func() error) (time.Duration, error) {
	times := make([]time.Duration, 201)
	for i := range times {
		began := time.Now()
		if err := operation(); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
