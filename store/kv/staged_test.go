package kv

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// model is what a bucket should hold.
type model map[string]string

// compare tries every way of reading, around one key.
func (m model) compare(tx *Tx, around string) error {
	prefix := around[:len(around)/2]
	var after, before []string
	for _, k := range slices.Sorted(maps.Keys(m)) {
		if strings.HasPrefix(k, prefix) && k >= around {
			after = append(after, k+"="+m[k])
		} else if strings.HasPrefix(k, prefix) {
			before = slices.Insert(before, 0, k+"="+m[k])
		}
	}
	var scanned, scannedBack []string
	for k, v := range tx.Scan(Rotas, Key(prefix), Key(around)) {
		scanned = append(scanned, string(k)+"="+string(v))
	}
	for k, v := range tx.ScanBack(Rotas, Key(prefix), Key(around)) {
		scannedBack = append(scannedBack, string(k)+"="+string(v))
	}
	first, _, _ := strings.Cut(append(after, "")[0], "=")
	value, there := m[around]
	switch raw := tx.Raw(Rotas, Key(around)); {
	case !slices.Equal(scanned, after), !slices.Equal(scannedBack, before):
		return fmt.Errorf("around %s the scans give %q and %q, want %q and %q", around, scanned, scannedBack, after, before)
	case string(tx.Seek(Rotas, Key(prefix), Key(around))) != first:
		return fmt.Errorf("a seek of %s does not find %q", around, first)
	case tx.Has(Rotas, Key(around)) != there, (raw != nil) != there, string(raw) != value:
		return fmt.Errorf("%s holds %q, want %q", around, raw, value)
	}
	return nil
}

// afterCrash opens what the disk holds now.
func afterCrash(t *testing.T, f *File) *File {
	data, err := os.ReadFile(f.path)
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "dibs.db"), data, 0o600))
	return openIn(t, dir)
}

func TestStage_ReadsAsIfItWereSaved(t *testing.T) {
	t.Parallel()
	f, random := openIn(t, t.TempDir()), rand.New(rand.NewPCG(1, 2))
	anyKey := func() string { return fmt.Sprintf("%03d", random.IntN(300))[:1+random.IntN(3)] }
	now, saved := model{}, model{}
	for range 1000 {
		next, abandon := maps.Clone(now), random.IntN(10) == 0
		err := f.Stage(func(tx *Tx) error {
			for range random.IntN(10) {
				if k := anyKey(); random.IntN(2) == 0 {
					tx.Delete(Rotas, Key(k))
					delete(next, k)
				} else {
					next[k] = strings.Repeat("v", random.IntN(3))
					tx.PutRaw(Rotas, Key(k), []byte(next[k]))
				}
				Check(next.compare(tx, anyKey()))
			}
			if abandon {
				return errors.ErrUnsupported
			}
			return nil
		})
		if !errors.Is(err, errors.ErrUnsupported) {
			check(t, err)
			now = next
		}
		check(t, f.View(func(tx *Tx) error { return now.compare(tx, anyKey()) }))
		if random.IntN(50) == 0 {
			check(t, afterCrash(t, f).View(func(tx *Tx) error { return saved.compare(tx, "0") }))
			check(t, f.Save())
			saved = now
		}
	}
}

// Each transaction moves a count from one key to the next, so any mixture of two shows.
func TestView_SeesWholeTransactionsWhileTheyAreSaved(t *testing.T) {
	t.Parallel()
	const steps = 3000
	f, done := openIn(t, t.TempDir()), make(chan struct{})
	var others sync.WaitGroup
	repeat := func(do func() error) {
		others.Go(func() {
			for {
				if err := do(); err != nil {
					t.Error(err)
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	var seen uint64
	look := func(tx *Tx) error {
		var count uint64
		if !tx.Get(Alerts, Key("count"), &count) {
			return nil
		}
		if keys := tx.Keys(Rotas, nil, Unlimited, nil); len(keys) != 1 || keys[0].FirstNumber() != count || count < seen {
			return fmt.Errorf("after %d, the count is %d and the keys are %v", seen, count, keys)
		}
		seen = count
		return nil
	}
	repeat(f.Save)
	repeat(func() error { return f.View(look) })
	for count := range uint64(steps) {
		check(t, f.Stage(func(tx *Tx) error {
			tx.Move(Rotas, NewKey().Number(count), NewKey().Number(count+1))
			tx.Put(Alerts, Key("count"), count+1)
			return nil
		}))
	}
	close(done)
	others.Wait()
	check(t, f.Save())
	if check(t, afterCrash(t, f).View(look)); seen != steps || f.staged.Load().size != 0 {
		t.Errorf("the file is at %d of %d, with %d bytes still staged", seen, steps, f.staged.Load().size)
	}
}

func TestStage_SavesRatherThanGrowWithoutBound(t *testing.T) {
	t.Parallel()
	f, value := openIn(t, t.TempDir()), make([]byte, maxStagedBytes/4)
	for i := range uint64(6) {
		check(t, f.Stage(func(tx *Tx) error { tx.PutRaw(Rotas, NewKey().Number(i), value); return nil }))
	}
	if size := f.staged.Load().size; size > maxStagedBytes {
		t.Errorf("%d bytes are staged", size)
	}
}

// A key from the file has no room to spare, and a staged one must behave alike.
func TestStage_GivesKeysThatMayBeExtended(t *testing.T) {
	t.Parallel()
	check(t, openIn(t, t.TempDir()).Stage(func(tx *Tx) error {
		tx.Mark(Rotas, Key("ops"))
		k, _ := tx.First(Rotas, nil)
		if a, b := k.Tail("-a"), k.Tail("-b"); string(a) != "ops-a" || string(b) != "ops-b" {
			t.Errorf("the longer keys are %s and %s", a, b)
		}
		return nil
	}))
}

func TestReplaceWith_DropsWhatIsStagedAndWaitsForNoSnapshot(t *testing.T) {
	t.Parallel()
	f := openIn(t, t.TempDir())
	check(t, f.Stage(func(tx *Tx) error { tx.Mark(Rotas, Key("a")); return nil }))
	snapshot, err := f.Snapshot()
	check(t, err)
	defer snapshot.Close()
	check(t, f.Stage(func(tx *Tx) error { tx.Mark(Rotas, Key("b")); return nil }))

	check(t, f.ReplaceWith(openIn(t, t.TempDir()), func() {}))
	check(t, f.View(func(tx *Tx) error { return model{}.compare(tx, "a") }))
	check(t, snapshot.View(func(tx *Tx) error { return model{"a": ""}.compare(tx, "a") }))
}
