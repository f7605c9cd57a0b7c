package cluster

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// On disk, a sealed entry's extensions begin with sealMark and a CRC-32C of the entry.
const (
	sealMark = 0xff
	sealSize = 1 + 4
)

var (
	castagnoli      = crc32.MakeTable(crc32.Castagnoli)
	errEntryChanged = errors.New("it is not as it was written")
)

// sealedLog is the log's file. An entry that has changed there would otherwise be sent
// to the other nodes, and applied by them all.
type sealedLog struct {
	*raftboltdb.BoltStore
	// sealing is false at format 1, whose release would take any extension for a restore.
	sealing func() bool
}

func entryChecksum(entry *raft.Log, extensions []byte) uint32 {
	header := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	return crc32.Update(crc32.Checksum(append(header, extensions...), castagnoli), castagnoli, entry.Data)
}

func (l *sealedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *sealedLog) StoreLogs(entries []*raft.Log) error {
	if !l.sealing() {
		return l.BoltStore.StoreLogs(entries)
	}
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		sealed[i] = new(*entry)
		sealed[i].Extensions = append(binary.BigEndian.AppendUint32([]byte{sealMark}, entryChecksum(entry, entry.Extensions)), entry.Extensions...)
	}
	return l.BoltStore.StoreLogs(sealed)
}

func (l *sealedLog) GetLog(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	if err := l.BoltStore.GetLog(index, entry); err != nil {
		return err
	}
	stored := entry.Extensions
	marked := len(stored) > 0 && stored[0] == sealMark
	matches := len(stored) >= sealSize && binary.BigEndian.Uint32(stored[1:]) == entryChecksum(entry, stored[sealSize:])
	if marked != matches || entry.Index != index {
		return errEntryChanged
	}
	if marked {
		entry.Extensions = stored[sealSize:]
	}
	return nil
}
