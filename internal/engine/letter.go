package engine

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
)

// letterFormat is a letter's first byte.
const letterFormat = 1

var errNewerFormat = errors.New("another engine uses a format that this one does not know; run one version of Tidings on every node")

// A letter is what one engine sends another.
type letter struct {
	from string
	// epoch and number put a sender's letters in order.
	epoch, number uint64
	// whole is set if holding has all the sender's notices.
	whole              bool
	holding, withdrawn []notice
	enclosures         []enclosure
}

type enclosure struct {
	sequence uint64
	stops    itinerary
	message  *message.Message
}

// writeHead starts a letter. Each enclosure follows, by writeEnclosure.
func (l *letter) writeHead() pack.Writer {
	w := pack.Writer(nil).Byte(letterFormat).String(l.from).Uint(l.epoch).Uint(l.number).Bool(l.whole)
	for _, notices := range [...][]notice{l.holding, l.withdrawn} {
		w = w.Uint(uint64(len(notices)))
		for _, n := range notices {
			w = n.write(w)
		}
	}
	return w
}

func writeEnclosure(w pack.Writer, sequence uint64, o *outbox, m *message.Message) pack.Writer {
	var space [256]byte
	header := m.AppendHeader(space[:0])
	w = w.Uint(sequence).String(o.key).Uint(uint64(len(header) + len(m.Data)))
	return append(append(w, header...), m.Data...)
}

func readLetter(data []byte) (*letter, error) {
	r := pack.NewReader(data)
	if r.Byte() != letterFormat {
		return nil, cmp.Or(r.Err(), errNewerFormat)
	}
	l := &letter{from: r.String(), epoch: r.Uint(), number: r.Uint(), whole: r.Bool()}
	for _, notices := range [...]*[]notice{&l.holding, &l.withdrawn} {
		for n := r.Uint(); n > 0 && r.Err() == nil; n-- {
			*notices = append(*notices, readNotice(r))
		}
	}
	var lastKey []byte
	var stops itinerary
	for r.Len() > 0 {
		sequence, key := r.Uint(), r.Bytes()
		// A copy, or one message that waits would keep the whole letter in memory.
		m, err := message.Unmarshal(bytes.Clone(r.Bytes()))
		if err == nil && !bytes.Equal(key, lastKey) {
			stops, err = readItinerary(key)
			lastKey = key
		}
		if err != nil || len(stops) == 0 {
			return nil, cmp.Or(err, pack.ErrTruncated)
		}
		l.enclosures = append(l.enclosures, enclosure{sequence, stops, m})
	}
	return l, r.Err()
}

// An answer tells the sender of a letter what has been logged.
type answer struct {
	// taken is the sequence number of the last message, and obstacle says why the next
	// has not been taken, if the letter had one.
	taken    uint64
	obstacle string
	// objections are the registry's, to the notices that it has not logged.
	objections map[notice]string
}

func (a *answer) write() []byte {
	w := pack.Writer(nil).Uint(a.taken).String(a.obstacle)
	for n, text := range a.objections {
		w = n.write(w).String(text)
	}
	return w
}

func readAnswer(data []byte) (*answer, error) {
	r := pack.NewReader(data)
	a := &answer{taken: r.Uint(), obstacle: r.String(), objections: map[notice]string{}}
	for r.Len() > 0 {
		n := readNotice(r)
		a.objections[n] = r.String()
	}
	return a, r.Err()
}
