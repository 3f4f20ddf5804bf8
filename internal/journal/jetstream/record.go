package jetstream

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/tidings-mq/tidings/internal/pack"
)

type kind byte

const (
	kindBatch kind = 1 + iota
	kindMark
	kindFence
	kindPulse
	kindRelease
)

// subject is the last token of the subject on which a kind is published, so that
// JetStream can find the latest mark and the latest word from a writer.
func (k kind) subject() string {
	switch k {
	case kindBatch:
		return "batch"
	case kindMark:
		return "mark"
	default:
		return "writer"
	}
}

// A record is one message of the stream.
type record struct {
	kind            kind
	sequence, epoch uint64
	body            []byte
}

const (
	headerBytes = 21
	// envelopeBytes is about what JetStream stores around a record.
	envelopeBytes = 100
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum = errors.New("a record fails its checksum")
	errMissing  = errors.New("a record is missing")
)

func (r record) storedBytes() int64 { return int64(envelopeBytes + headerBytes + len(r.body)) }

// encode overwrites buffer.
func (r record) encode(buffer []byte) []byte {
	b := order.AppendUint32(buffer[:0], 0)
	b = append(b, byte(r.kind))
	b = append(order.AppendUint64(order.AppendUint64(b, r.sequence), r.epoch), r.body...)
	order.PutUint32(b, crc32.Checksum(b[4:], castagnoli))
	return b
}

// decode checks the message that JetStream gave for a sequence.
func decode(sequence uint64, data []byte) (record, error) {
	if len(data) < headerBytes || order.Uint32(data) != crc32.Checksum(data[4:], castagnoli) {
		return record{}, errChecksum
	}
	if fenced && order.Uint64(data[5:]) != sequence {
		return record{}, errMissing
	}
	return record{kind(data[4]), sequence, order.Uint64(data[13:]), data[headerBytes:]}, nil
}

// A pulse is the body of a fence, a heartbeat or a release.
type pulse struct {
	node, successor string
	// segment begins here, if it is a new one. Floor is the first sequence that is kept.
	// Either may be zero, which changes nothing.
	segment uint32
	floor   uint64
}

func (p pulse) as(k kind) record {
	return record{kind: k, body: pack.Writer(nil).String(p.node).String(p.successor).Uint(uint64(p.segment)).Uint(p.floor)}
}

func decodePulse(body []byte) (pulse, error) {
	r := pack.NewReader(body)
	return pulse{r.String(), r.String(), uint32(r.Uint()), r.Uint()}, r.Err()
}

// An epochFilter tells a reader, who goes through the log in order, which records count.
type epochFilter struct{ latest uint64 }

// admits is false of what a writer appended after it was deposed.
func (f *epochFilter) admits(r record) bool {
	f.latest = max(f.latest, r.epoch)
	return r.epoch == f.latest || !fenced
}
