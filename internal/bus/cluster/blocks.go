package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/minio/highwayhash"

	"github.com/tidings-mq/tidings/internal/wait"
)

// JetStream checks a block of messages only when it happens to load it, and has no
// request that reads one chosen replica. So a node reads its own replica's files.
// A block is a run of messages, in little-endian order:
//
//	length    4 bytes, of the whole; the top bit says that there are headers
//	sequence  8 bytes; the top two bits mark one that stands for a removed message
//	time      8 bytes
//	subject   its length in 2 bytes, and then itself
//	headers   their length in 4 bytes, and then themselves
//	data
//	hash      8 bytes, HighwayHash of all but the three lengths
const (
	subjectOffset = 22
	hasHeaders    = 1 << 31
	removedBits   = 3 << 62

	// restPerWork keeps checking to a fifth of one core and of the disk's time.
	restPerWork = 4
)

// A blockCheck looks for every sequence of a replica, in order, with a good hash.
type blockCheck struct {
	directory, stream string
	// first returns the replica's first sequence, which rises as the log is trimmed.
	first      func() uint64
	next, last uint64
}

// run returns what is wrong, or nothing.
func (b blockCheck) run(ctx context.Context) (damage string, err error) {
	numbers, err := blockNumbers(b.directory)
	if err != nil {
		return "", err
	}
	b.next = max(b.first(), 1)
	place := b.directory
	for _, number := range numbers {
		began, path := time.Now(), filepath.Join(b.directory, fmt.Sprint(number, ".blk"))
		block, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return err.Error(), nil
		}
		if offset, consecutive := b.follow(block, number); !consecutive {
			break
		} else if b.next > b.last {
			return "", nil
		} else if len(block) > 0 {
			place = fmt.Sprintf("%s, offset %d", path, offset)
		}
		if !wait.For(ctx, restPerWork*time.Since(began)) {
			return "", ctx.Err()
		}
	}
	if max(b.next, b.first()) > b.last {
		return "", nil
	}
	return fmt.Sprintf("record %d is missing or fails its checksum at %s", b.next, place), nil
}

// follow advances through a block, and returns where its sound messages end.
func (b *blockCheck) follow(block []byte, number int) (offset int, consecutive bool) {
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", b.stream, number))
	hash, _ := highwayhash.New64(key[:]) // It fails only on a key of another size.
	for order := binary.LittleEndian; len(block)-offset > subjectOffset; {
		m := block[offset:]
		length, subjectEnd := int(order.Uint32(m)&^hasHeaders), subjectOffset+int(order.Uint16(m[20:]))
		rest, hashOffset := subjectEnd, length-hash.Size()
		if order.Uint32(m)&hasHeaders != 0 {
			rest += 4
		}
		if length > len(m) || rest > hashOffset || rest > subjectEnd && int(order.Uint32(m[subjectEnd:])) > hashOffset-rest {
			break
		}
		hash.Reset()
		for _, part := range [][]byte{m[4:20], m[subjectOffset:subjectEnd], m[rest:hashOffset]} {
			hash.Write(part)
		}
		if !bytes.Equal(hash.Sum(nil), m[hashOffset:length]) {
			break
		}
		if sequence := order.Uint64(m[4:]); sequence&removedBits == 0 && sequence >= b.next {
			if sequence > b.next && sequence > b.first() {
				return offset, false
			}
			b.next = sequence + 1
		}
		offset += length
	}
	return offset, true
}

func blockNumbers(directory string) (numbers []int, err error) {
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if name, isBlock := strings.CutSuffix(entry.Name(), ".blk"); isBlock {
			if number, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
	slices.Sort(numbers)
	return numbers, err
}
