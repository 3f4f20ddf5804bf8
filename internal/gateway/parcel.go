package gateway

import (
	"errors"
	"io"
	"os"
	"sync"
)

// A parcel is large output that can move to a file while it is being written.
type parcel struct {
	mu              sync.Mutex
	storage, unread []byte
	file            *os.File // has the unread bytes, once it is set
}

// A Streamer is a connection whose Write needs whole frames.
type Streamer interface {
	// Stream returns a writer that takes these frames in pieces. It does not keep them.
	Stream(frames []byte) (io.WriteCloser, error)
}

func (p *parcel) Read(into []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.file != nil:
		return p.file.Read(into)
	case len(p.unread) == 0:
		return 0, io.EOF
	}
	n := copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

// send writes the parcel through a small buffer, so that a blocked write pins no more.
func (p *parcel) send(conn io.Writer) error {
	streamer, ok := conn.(Streamer)
	if !ok {
		return p.copyTo(conn)
	}
	p.mu.Lock()
	stream, err := streamer.Stream(p.unread)
	p.mu.Unlock()
	if err != nil {
		return err
	}
	return errors.Join(p.copyTo(stream), stream.Close())
}

func (p *parcel) copyTo(w io.Writer) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, p, make([]byte, batchBytes)) // w's ReadFrom would use a smaller one
	return err
}

// spool moves the unread bytes to a file in a directory.
func (p *parcel) spool(directory string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(directory, "*.spool")
	if err != nil {
		return err
	}
	_ = os.Remove(file.Name()) // so that a crash leaves nothing, where the system allows it
	if _, err = file.Write(p.unread); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		discard(file)
		return err
	}
	p.storage, p.unread, p.file = nil, nil, file
	return nil
}

// close is for when nothing else uses the parcel.
func (p *parcel) close() {
	recycle(p.storage)
	if p.file != nil {
		discard(p.file)
	}
}

func discard(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
}
