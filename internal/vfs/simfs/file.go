package simfs

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
)

const sectorBytes = 512

// An inode is a file's contents. The lock of its [FS] guards it.
type inode struct {
	data     []byte // what reads return
	durable  []byte // what is sure to survive a power cut
	unsynced []write
}

type write struct {
	offset int
	data   []byte
}

func (n *inode) clone() *inode {
	return &inode{data: slices.Clone(n.data), durable: slices.Clone(n.data)}
}

func (n *inode) sync() {
	n.durable = extend(n.durable, len(n.data))
	for _, w := range n.unsynced {
		copy(n.durable[w.offset:], w.data)
	}
	n.unsynced = nil
}

func (n *inode) crash(rng *rand.Rand) {
	if rng.IntN(2) == 0 {
		n.durable = extend(n.durable, len(n.data))
	}
	survival := []float64{0, 0.5, 0.98, 1}[rng.IntN(4)]
	for _, w := range n.unsynced {
		if rng.IntN(4) == 0 {
			w.data = w.data[:rng.IntN(len(w.data)+1)]
		}
		for len(w.data) > 0 {
			size := min(len(w.data), sectorBytes-w.offset%sectorBytes)
			if rng.Float64() < survival {
				n.durable = extend(n.durable, w.offset+size)
				copy(n.durable[w.offset:], w.data[:size])
			}
			w = write{w.offset + size, w.data[size:]}
		}
	}
	n.data, n.unsynced = n.durable, nil
}

func extend(data []byte, size int) []byte {
	return append(data, make([]byte, max(size-len(data), 0))...)
}

type file struct {
	fs      *FS
	node    *inode
	path    string
	process int
	closed  bool
}

// do runs an operation, unless the file is dead or the fault hook objects.
func (f *file) do(op Op, run func() error) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed || f.process != f.fs.process {
		return &fs.PathError{Op: string(op), Path: f.path, Err: fs.ErrClosed}
	}
	err := f.fs.ask(op, f.path)
	if err == nil {
		return run()
	}
	if op == Sync && !errors.Is(err, ErrSkip) && !errors.Is(err, ErrPowerCut) {
		f.node.unsynced = nil
	}
	return unlessSkipped(err)
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.do(Read, func() error {
		if n = copy(p, f.node.data[min(int(offset), len(f.node.data)):]); n < len(p) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do(Write, func() error {
		if err := f.fs.grow(f, offset+int64(len(p))); err != nil {
			return err
		}
		n = copy(f.node.data[offset:], p)
		f.node.unsynced = append(f.node.unsynced, write{int(offset), slices.Clone(p)})
		return nil
	})
	return n, err
}

func (f *file) Allocate(size int64) error {
	return f.do(Allocate, func() error { return f.fs.grow(f, size) })
}

func (f *file) Sync() error {
	return f.do(Sync, func() error {
		f.node.sync()
		return nil
	})
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.closed = true
	return nil
}
