package store

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Entry is one log entry: commands from EncodeEntry, a change of members, or
// neither, which only moves the position.
type Entry struct {
	Index, Term uint64
	Data        []byte
	Members     []byte
	// Skip holds the positions, from 0, of commands to pass over. Every node
	// must pass over the same ones.
	Skip []int
}

// entryData is what Entry.Data holds.
type entryData struct {
	Now      card.Time `cbor:"1,keyasint"`
	Commands [][]byte  `cbor:"2,keyasint"`
}

// EncodeEntry makes the data of a log entry. The leader's time travels in it,
// because Apply may not read a clock.
func EncodeEntry(now time.Time, commands [][]byte) []byte {
	return kv.Encode(entryData{Now: card.At(now), Commands: commands})
}

// PanicError is a bug that a command has met. It will meet it on every node.
type PanicError struct {
	Index uint64
	// Position is the command's place in its entry, from 0.
	Position int
	Command  string
	Panic    string
	Stack    string
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("command %d (%s) of entry %d panicked: %s", e.Position, e.Command, e.Index, e.Panic)
}

// Apply applies entries in one transaction, and returns the results of each
// entry's commands. Entries that the store already holds are skipped. After an
// error the node must stop, because it can no longer follow the log.
func (s *Store) Apply(entries []Entry) ([][]Result, error) {
	results := make([][]Result, len(entries))
	if len(entries) == 0 || entries[len(entries)-1].Index <= s.Position().Index {
		return results, nil
	}
	err := s.update(func(tx *Tx) (err error) {
		position := tx.Position()
		for i, entry := range entries {
			if entry.Index <= position.Index {
				continue
			}
			position.Index, position.Term = entry.Index, entry.Term
			if entry.Members != nil {
				position.Members, position.MembersIndex = entry.Members, entry.Index
			}
			if len(entry.Data) == 0 {
				continue
			}
			if results[i], err = applyEntry(tx, entry); err != nil {
				return err
			}
		}
		tx.setPosition(position)
		return nil
	})
	return results, err
}

func applyEntry(tx *Tx, entry Entry) (results []Result, err error) {
	var data entryData
	if err := kv.Decode(entry.Data, &data); err != nil {
		return nil, fmt.Errorf("apply entry %d: %w", entry.Index, err)
	}
	var running commandType
	defer func() {
		switch p := recover().(type) {
		case nil:
		case kv.Failure:
			err = fmt.Errorf("apply entry %d: %w", entry.Index, p.Err)
		default:
			err = &PanicError{entry.Index, len(results), running.Name(), fmt.Sprint(p), string(debug.Stack())}
		}
	}()
	tx.setTime(data.Now)
	results = make([]Result, 0, len(data.Commands))
	for position, command := range data.Commands {
		var result Result
		if !slices.Contains(entry.Skip, position) {
			running, err = typeOf(command)
			kv.Check(err)
			result.value = running.apply(tx, command[1:])
		}
		results = append(results, result)
	}
	return results, nil
}
