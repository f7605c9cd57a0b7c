package cluster

import (
	"fmt"

	"github.com/hashicorp/raft"

	"dibs/store"
)

// unapplied reads the entries that the store has yet to apply, up to an index.
func (f *files) unapplied(upTo uint64) (entries []*raft.Log, err error) {
	last, err := f.log.LastIndex()
	if err != nil {
		return nil, err
	}
	for index := f.store.Position().Index + 1; index <= min(last, upTo); index++ {
		entry := new(raft.Log)
		if err := f.log.GetLog(index, entry); err != nil {
			return nil, fmt.Errorf("read entry %d: %w", index, err)
		}
		if entry.Type == raft.LogCommand || entry.Type == raft.LogConfiguration {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// replay applies entries to a stopped node's store, less the commands of the last that
// skip lists. Those between two restores are applied together or not at all. It returns
// fs.ErrNotExist at a restore whose store never arrived here.
func (f *files) replay(entries []*raft.Log, skip []int) error {
	for len(entries) > 0 {
		batch := beforeRestore(entries)
		if len(batch) == 0 {
			if err := switchToStaged(f.store, f.dir, entries[0]); err != nil {
				return fmt.Errorf("replay entry %d: %w", entries[0].Index, err)
			}
			entries = entries[1:]
			continue
		}
		if len(batch) == len(entries) {
			batch[len(batch)-1].Skip = skip
		}
		if _, err := f.apply(f.store, batch); err != nil {
			return withRef(err, entries)
		}
		if err := f.store.Save(); err != nil {
			return err
		}
		entries = entries[len(batch):]
	}
	return nil
}

// beforeRestore returns the entries up to the first restore, as the store takes them.
func beforeRestore(entries []*raft.Log) (batch []store.Entry) {
	for _, entry := range entries {
		switch {
		case isRestore(entry):
			return batch
		case entry.Type == raft.LogConfiguration:
			batch = append(batch, store.Entry{Index: entry.Index, Term: entry.Term, Members: entry.Data, Data: entry.Extensions})
		default:
			batch = append(batch, store.Entry{Index: entry.Index, Term: entry.Term, Data: entry.Data})
		}
	}
	return batch
}
