package history

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/pack"
)

// A file is a run of blocks. Each has a length and a CRC-32, of four bytes each and
// little-endian, and then events in the fields of package pack:
//
//	kind, time less that of the event before, the journal's number for the message, and
//	Sent:   destination kind, destination name, message id, correlation id
//	others: queue, consumer, failures
//
// Names repeat, so each is a number that counts the block's distinct names from 0.
// The text follows the first use of a number.
const (
	headerBytes = 8
	// A block ends with the event that passes blockBytes, and no text in an event
	// is longer than maxTextBytes, so that none reaches maxBlockBytes.
	blockBytes    = 32 << 10
	maxTextBytes  = 1 << 10
	maxBlockBytes = 2 * blockBytes
)

func clip(text string) string { return text[:min(len(text), maxTextBytes)] }

type encoder struct {
	block pack.Writer
	names map[string]uint64
}

// encode returns a block of the first few fates, which is good until the next call.
func (e *encoder) encode(fates []engine.Fate) (block []byte, taken int) {
	e.block, e.names = append(e.block[:0], make([]byte, headerBytes)...), map[string]uint64{}
	for before := int64(0); taken < len(fates) && len(e.block) < blockBytes; taken++ {
		f := &fates[taken]
		e.block = e.block.Byte(byte(f.Kind)).Int(f.Time - before).Uint(f.MessageID)
		before = f.Time
		if f.Kind == engine.Sent {
			e.addMessage(f.Message)
			continue
		}
		e.addName(f.Queue)
		e.addName(f.Consumer)
		e.block = e.block.Uint(uint64(f.Failures))
	}
	binary.LittleEndian.PutUint32(e.block, uint32(len(e.block)-headerBytes))
	binary.LittleEndian.PutUint32(e.block[4:], crc32.ChecksumIEEE(e.block[headerBytes:]))
	return e.block, taken
}

func (e *encoder) addMessage(m *message.Message) {
	id, _ := m.Field("JMSMessageID").(string)
	correlationID, _ := m.Field("JMSCorrelationID").(string)
	e.block = e.block.Byte(byte(m.Destination.Kind))
	e.addName(m.Destination.Name)
	e.block = e.block.String(clip(id)).String(clip(correlationID))
}

func (e *encoder) addName(name string) {
	if number, known := e.names[name]; known {
		e.block = e.block.Uint(number)
		return
	}
	number := uint64(len(e.names))
	e.names[name] = number
	e.block = e.block.Uint(number).String(clip(name))
}

// readBlock reads the events of the next block into buffer. It reports false at the
// end of the file, and at a block that is torn or damaged.
func readBlock(r io.Reader, buffer []byte) (events []byte, ok bool) {
	var header struct{ Length, Checksum uint32 }
	if binary.Read(r, binary.LittleEndian, &header) != nil || header.Length == 0 || header.Length > maxBlockBytes {
		return nil, false
	}
	events = slices.Grow(buffer[:0], int(header.Length))[:header.Length]
	_, err := io.ReadFull(r, events)
	return events, err == nil && crc32.ChecksumIEEE(events) == header.Checksum
}

// An event is a fate as it is read back. Its ids point into the block.
type event struct {
	engine.Fate

	destination       message.Destination
	id, correlationID []byte
}

func decode(events []byte, visit func(*event)) {
	r := pack.NewReader(events)
	var names []string
	name := func() string {
		number := r.Uint()
		if number < uint64(len(names)) {
			return names[number]
		}
		names = append(names, r.String())
		return names[len(names)-1]
	}
	for ev := new(event); r.Len() > 0; visit(ev) {
		ev.Kind, ev.Time, ev.MessageID = engine.FateKind(r.Byte()), ev.Time+r.Int(), r.Uint()
		if ev.Kind == engine.Sent {
			ev.destination = message.Destination{Kind: message.Kind(r.Byte()), Name: name()}
			ev.id, ev.correlationID = r.Bytes(), r.Bytes()
		} else {
			ev.Queue, ev.Consumer, ev.Failures = name(), name(), int(r.Uint())
		}
	}
}
