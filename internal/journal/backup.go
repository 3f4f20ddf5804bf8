package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A backup is this text, the format version, and then batches. Each batch follows
// its length and a CRC-32C of all the batches so far. An empty one ends the backup.
// The numbers take four bytes, little-endian.
const backupMagic = "TIDINGS BACKUP\n"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Backup writes the live state to w, with every commit that was synced before the
// call. Traffic goes on meanwhile, but no space is reclaimed until it returns.
func (j *Journal) Backup(w io.Writer) error {
	j.countBackups(+1)
	defer j.countBackups(-1)
	// A ledger of its own stands still while the journal's moves on.
	r := newRecovery(j.log, newCache(0), j.options.Log)
	err := r.run()
	out := backupWriter{w: bufio.NewWriter(w)}
	if err == nil {
		_, err = out.w.Write(binary.LittleEndian.AppendUint32([]byte(backupMagic), FormatVersion))
	}
	if err == nil {
		err = r.ledger.export(out.write, &Report{}, r.failed)
	}
	if err == nil {
		err = out.write([][]byte{nil})
	}
	if err != nil {
		return fmt.Errorf("back up the journal: %w", err)
	}
	return out.w.Flush()
}

func (j *Journal) countBackups(change int) {
	j.maintaining.Lock()
	defer j.maintaining.Unlock()
	j.backups += change
}

type backupWriter struct {
	w        *bufio.Writer
	checksum uint32
}

func (b *backupWriter) write(batches [][]byte) error {
	for _, batch := range batches {
		b.checksum = crc32.Update(b.checksum, castagnoli, batch)
		if err := binary.Write(b.w, binary.LittleEndian, [2]uint32{uint32(len(batch)), b.checksum}); err != nil {
			return err
		}
		if _, err := b.w.Write(batch); err != nil {
			return err
		}
	}
	return nil
}

// Restore fills an empty log from a backup, and closes it. A log into which only
// a part was restored refuses to open.
func Restore(backup io.Reader, into Log) error {
	err := importInto(into, func(sink func([][]byte) error) error { return readBackup(bufio.NewReader(backup), sink) })
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("restore: the backup is cut short: %w", err)
	} else if err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	return nil
}

func readBackup(r io.Reader, sink func([][]byte) error) error {
	if err := readBackupHeader(r); err != nil {
		return err
	}
	var checksum uint32
	var batches [][]byte
	for offset := int64(len(backupMagic) + 4); ; {
		var header struct{ Length, Checksum uint32 }
		if err := binary.Read(r, binary.LittleEndian, &header); err != nil {
			return err
		}
		batch := make([]byte, min(header.Length, MinBatchBytes))
		if _, err := io.ReadFull(r, batch); err != nil {
			return err
		}
		if checksum = crc32.Update(checksum, castagnoli, batch); checksum != header.Checksum || header.Length > MinBatchBytes {
			return fmt.Errorf("the backup is damaged at offset %d", offset)
		}
		if len(batch) == 0 {
			return sink(batches)
		}
		if len(batches) == appendBytes/MinBatchBytes {
			if err := sink(batches); err != nil {
				return err
			}
			batches = nil
		}
		batches, offset = append(batches, batch), offset+int64(binary.Size(header)+len(batch))
	}
}

func readBackupHeader(r io.Reader) error {
	var header struct {
		Magic   [len(backupMagic)]byte
		Version uint32
	}
	switch err := binary.Read(r, binary.LittleEndian, &header); {
	case err != nil:
		return err
	case string(header.Magic[:]) != backupMagic:
		return errors.New("this is not a Tidings backup")
	case header.Version > FormatVersion:
		return fmt.Errorf("the backup was %w: it has format %d, and this version reads up to %d; upgrade Tidings",
			ErrNewerFormat, header.Version, FormatVersion)
	}
	return nil
}
