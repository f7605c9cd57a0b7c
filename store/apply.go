package store

import (
	"errors"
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

// PanicError is a bug that a command has met: a panic, or a record that it cannot store
// or read back. It will meet it on every node, unlike a damaged file.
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
// entry's commands. Entries that the store already holds are skipped. It does not wait
// for the disk. After an error the node must stop, because it can no longer follow the log.
func (s *Store) Apply(entries []Entry) ([][]Result, error) {
	results, err := s.apply(entries, false)
	if _, failed := errors.AsType[*PanicError](err); failed {
		// What a command changes is stored later, when another may be running.
		return s.apply(entries, true)
	}
	return results, err
}

func (s *Store) apply(entries []Entry, flushEach bool) ([][]Result, error) {
	results := make([][]Result, len(entries))
	if len(entries) == 0 || entries[len(entries)-1].Index <= s.Position().Index {
		return results, nil
	}
	return results, s.change(s.file.Stage, applyAll(entries, results, flushEach))
}

var errUndone = errors.New("the transaction was only a trial")

// SummaryAfter is what the store would hold after Apply. It changes nothing, and must not overlap Apply.
func (s *Store) SummaryAfter(entries []Entry) (summary Summary, err error) {
	err = s.file.Stage(inTx(func(tx *Tx) error {
		if err := applyAll(entries, make([][]Result, len(entries)), false)(tx); err != nil {
			return err
		}
		summary = tx.Summary()
		return errUndone
	}))
	if errors.Is(err, errUndone) {
		return summary, nil
	}
	return summary, err
}

// applyAll is the transaction that applies entries, and fills in their results.
func applyAll(entries []Entry, results [][]Result, flushEach bool) func(*Tx) error {
	return func(tx *Tx) (err error) {
		run := applying{tx: tx, flushEach: flushEach}
		defer func() {
			if p := recover(); p != nil {
				err = run.blame(p)
			}
		}()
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
			if results[i], err = run.entry(entry); err != nil {
				return err
			}
		}
		tx.flush()
		tx.setPosition(position)
		return nil
	}
}

// applying is a transaction that knows which command it ran last.
type applying struct {
	tx        *Tx
	flushEach bool

	index    uint64
	position int
	command  []byte
}

func (a *applying) entry(entry Entry) ([]Result, error) {
	tx := a.tx
	var data entryData
	if err := kv.Decode(entry.Data, &data); err != nil {
		return nil, fmt.Errorf("apply entry %d: %w", entry.Index, err)
	}
	tx.setTime(data.Now)
	results := make([]Result, len(data.Commands))
	for position, command := range data.Commands {
		if slices.Contains(entry.Skip, position) {
			continue
		}
		a.index, a.position, a.command = entry.Index, position, command
		t, err := typeOf(command)
		kv.Check(err)
		results[position].value = t.apply(tx, command[1:])
		if a.flushEach {
			tx.flush()
		}
	}
	return results, nil
}

// blame makes a panic the last command's, unless the fault is this node's own: a damaged
// file, or a release too old for the command. No skip would mend those.
func (a *applying) blame(p any) error {
	cause := fmt.Errorf("%v", p)
	if failure, ok := p.(kv.Failure); ok {
		cause = failure.Err
	}
	if errors.Is(cause, kv.ErrDamaged) || errors.Is(cause, errTooOld) || Validate(a.command, Format) != nil {
		return fmt.Errorf("apply entry %d: %w", a.index, cause)
	}
	t, _ := typeOf(a.command) // Validate has.
	return &PanicError{a.index, a.position, t.Name(), cause.Error(), string(debug.Stack())}
}
