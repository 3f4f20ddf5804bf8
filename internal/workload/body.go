package workload

import (
	"bytes"
	"encoding/binary"
	"time"
)

// A body starts with a stamp: the message's number, then when it was sent in Unix
// nanoseconds, both big-endian. After that, byte i is i modulo fillerPeriod.
const (
	stampBytes   = 16
	fillerPeriod = 251
)

// Damaged is the Number of a Receipt whose body is not one that was sent.
const Damaged = -1

// A Receipt records one delivery. Times are Unix nanoseconds, which drivers in
// other processes can share.
type Receipt struct {
	Source   int64 // an index into Job.Sources
	Number   int64
	Sent     int64
	Received int64
}

func newBody(size int) []byte {
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(i % fillerPeriod)
	}
	return body
}

func stamp(body []byte, number int64, sent time.Time) {
	binary.BigEndian.PutUint64(body, uint64(number))
	binary.BigEndian.PutUint64(body[8:], uint64(sent.UnixNano()))
}

// inspect compares a delivered body with a model from newBody.
func inspect(source int, body, model []byte) Receipt {
	receipt := Receipt{Source: int64(source), Number: Damaged, Received: time.Now().UnixNano()}
	if len(body) == len(model) && bytes.Equal(body[stampBytes:], model[stampBytes:]) {
		receipt.Number = int64(binary.BigEndian.Uint64(body))
		receipt.Sent = int64(binary.BigEndian.Uint64(body[8:]))
	}
	return receipt
}
