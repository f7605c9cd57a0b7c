package store_test

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/kv"
)

func TestApply_BlamesTheCommandWhoseRecordCannotBeStored(t *testing.T) {
	t.Parallel()
	tooLong := strings.Repeat("x", 40_000) // for a key
	for name, bad := range map[string]func(*fixture) []byte{
		"at once": func(f *fixture) []byte {
			return store.Encode(store.Press{Channel: ops, Task: tooLong, User: "a", Key: "claim", Adopt: &store.Adopt{ID: f.newID()}})
		},
		"at the flush": func(*fixture) []byte {
			return store.Encode(store.Control{Destination: card.Destination(tooLong), Action: store.Pause})
		},
	} {
		for _, next := range [][]byte{store.Encode(store.Finish{}), store.Encode(store.Tick{})} { // A Tick flushes first.
			f := open(t)
			entries := []store.Entry{
				{Index: 1, Term: 1, Data: store.EncodeEntry(f.now, [][]byte{store.Encode(f.request(card.Spec{})), bad(f), next})},
				{Index: 2, Term: 1, Data: store.EncodeEntry(f.now, [][]byte{next})},
			}
			_, err := f.Apply(entries)
			if p, ok := errors.AsType[*store.PanicError](err); !ok || p.Index != 1 || p.Position != 1 || !strings.Contains(p.Panic, "cannot be stored") {
				t.Fatalf("%s: %v", name, err)
			}
			entries[0].Skip = []int{1}
			if _, err := f.Apply(entries); err != nil || f.summary().Cards != 1 {
				t.Errorf("%s, after the skip: %v, with %+v", name, err, f.summary())
			}
		}
	}
}

func TestApply_BlamesNoCommandForThisNodesOwnFaults(t *testing.T) {
	t.Parallel()
	f := open(t)
	do(f, store.RaiseFormat{To: store.Format})
	id := f.post(card.Spec{Text: "as it was written"})
	f.must(f.Save())
	contents, err := os.ReadFile(f.path)
	f.must(err)
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	f.must(err)
	_, err = file.Write(bytes.ReplaceAll(contents, []byte("was written"), []byte("was writteo")))
	f.must(errors.Join(err, file.Close()))

	for want, command := range map[string][]byte{
		kv.ErrDamaged.Error():  store.Encode(f.press(id, "a", "claim")),
		"install a newer dibs": store.Encode(store.RaiseFormat{To: store.Format + 1}),
		"upgrade this node":    {250},
	} {
		_, err := f.Apply([]store.Entry{{Index: 99, Term: 1, Data: store.EncodeEntry(f.now, [][]byte{command})}})
		if _, panicked := errors.AsType[*store.PanicError](err); panicked || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q and no panic", err, want)
		}
	}
}
