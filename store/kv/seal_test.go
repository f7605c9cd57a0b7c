package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openIn(t testing.TB, dir string) *File {
	f, err := Open(filepath.Join(dir, "dibs.db"), func(*Tx) error { return nil })
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

// shapes has a bucket for each shape of value that format 1 stored, and a later one.
var shapes = map[Bucket]func(i int) []byte{
	Cards:     func(i int) []byte { return Encode(map[int]string{1: fmt.Sprint("held by ", i)}) },
	ByState:   func(int) []byte { return []byte{} },
	Foreign:   func(i int) []byte { return fmt.Appendf(nil, "%016d", i) },
	Aliases:   func(i int) []byte { return fmt.Appendf(nil, "user%07d", i) }, // 16 bytes when sealed
	Directory: func(i int) []byte { return Encode(i) },
}

const recordsEach = 300

func keyOf(b Bucket, i int) Key { return fmt.Appendf(nil, "%s/%04d", b, i) }

// mixedFile holds even records as format 1 wrote them, and odd ones sealed.
func mixedFile(t *testing.T) *File {
	f := openIn(t, t.TempDir())
	check(t, f.Update(func(tx *Tx) error {
		for first := range 2 {
			for b, value := range shapes {
				for i := first; i < recordsEach; i += 2 {
					tx.PutRaw(b, keyOf(b, i), value(i))
				}
			}
			tx.Seal()
		}
		return nil
	}))
	return f
}

// locate returns where a record begins in the file and how long it is, and where its element lies.
func locate(t *testing.T, f *File, b Bucket, k Key) (at, size, element int) {
	check(t, f.View(func(tx *Tx) error {
		tx.walk(func(_ []byte, leaf page) {
			for i := range leaf.count() {
				if from, _, end := leaf.extent(i); bytes.Equal(leaf.key(i), k) {
					start := int(binary.NativeEndian.Uint64(leaf)) * os.Getpagesize()
					at, size, element = start+from, end-from, start+pageHeader+i*pageElement
				}
			}
		})
		return nil
	}))
	if at == 0 {
		t.Fatalf("%s is not in %s", k, b)
	}
	return at, size, element
}

// withFlip runs a test while one bit of an open file is flipped.
func withFlip(t *testing.T, f *File, bit int, test func()) {
	file, err := os.OpenFile(f.path, os.O_RDWR, 0)
	check(t, err)
	defer file.Close()
	flip := func() {
		var b [1]byte
		_, err := file.ReadAt(b[:], int64(bit/8))
		check(t, err)
		b[0] ^= 1 << (bit % 8)
		_, err = file.WriteAt(b[:], int64(bit/8))
		check(t, err)
	}
	flip()
	defer flip()
	test()
}

func TestSeal_NoFlippedBitOfARecordIsServed(t *testing.T) {
	t.Parallel()
	f := mixedFile(t)
	var told int
	f.OnDamage(func(error) { told++ })
	for b := range shapes {
		for _, i := range []int{1, 151, recordsEach - 1} {
			k := keyOf(b, i)
			reads := map[string]func(*Tx){
				"a look-up": func(tx *Tx) { tx.Has(b, k) },
				"a scan":    func(tx *Tx) { tx.Keys(b, k, Unlimited, nil) },
				"a scan backwards": func(tx *Tx) {
					for range tx.ScanBack(b, k, append(slices.Clip(k), 0)) {
					}
				},
				"a write":   func(tx *Tx) { tx.Mark(b, k) },
				"the check": func(tx *Tx) { Check(checkStore(tx, NoPause)) },
			}
			at, size, element := locate(t, f, b, k)
			// The element's last three words say where the record is, and how long its parts are.
			for _, span := range [][2]int{{at, at + size}, {element + 4, element + pageElement}} {
				for bit := 8 * span[0]; bit < 8*span[1]; bit++ {
					withFlip(t, f, bit, func() {
						for name, read := range reads {
							before := told
							err := f.Update(func(tx *Tx) error { read(tx); return errors.ErrUnsupported })
							if !errors.Is(err, ErrDamaged) || told != before+1 {
								t.Errorf("%s passed over bit %d from the start of %s: %v", name, bit-8*at, k, err)
							}
						}
					})
				}
			}
		}
	}
}

// A changed key can lead the search for any other in its page astray.
func TestSeal_AFlippedKeyHidesNoOtherRecord(t *testing.T) {
	t.Parallel()
	f := mixedFile(t)
	for flipped := 1; flipped < recordsEach; flipped += 6 {
		at, _, _ := locate(t, f, Cards, keyOf(Cards, flipped))
		for _, bit := range []int{0, 2} { // One lowers the key, and the other raises it.
			withFlip(t, f, 8*at+bit, func() {
				for i := range recordsEach {
					var value []byte
					err := f.View(func(tx *Tx) error { value = bytes.Clone(tx.Raw(Cards, keyOf(Cards, i))); return nil })
					if !errors.Is(err, ErrDamaged) && !bytes.Equal(value, shapes[Cards](i)) {
						t.Fatalf("with key %d changed, record %d is %q: %v", flipped, i, value, err)
					}
				}
			})
		}
	}
}

// Were the page rewritten, its parent would lead to both the old one and the new.
func TestSeal_APageWhoseFirstKeyHasChangedIsNotRewritten(t *testing.T) {
	t.Parallel()
	f := mixedFile(t)
	var firsts []Key
	check(t, f.View(func(tx *Tx) error {
		tx.walk(func(name []byte, leaf page) {
			if string(name) == Cards.String() {
				firsts = append(firsts, bytes.Clone(leaf.key(0)))
			}
		})
		return nil
	}))
	at, _, _ := locate(t, f, Cards, firsts[1])
	withFlip(t, f, 8*(at+len(firsts[1])-1)+4, func() {
		for _, k := range firsts[:3] { // The pages beside it could be merged with it.
			if err := f.Update(func(tx *Tx) error { tx.Delete(Cards, append(k, '+')); return nil }); !errors.Is(err, ErrDamaged) {
				t.Errorf("a write after %s: %v", k, err)
			}
		}
	})
}

func digestOf(t *testing.T, f *File, step int) string {
	digest := NewDigest(Place{}, nil)
	for !digest.Next.AtEnd() {
		check(t, f.View(func(tx *Tx) error { digest.Add(tx, step); return nil }))
	}
	return digest.Sum()
}

func TestCompactTo_KeepsTheContentsAndSealsThem(t *testing.T) {
	t.Parallel()
	f := mixedFile(t)
	want := digestOf(t, f, Unlimited)
	for _, sealed := range []bool{false, true} {
		dir := t.TempDir()
		check(t, f.CompactTo(filepath.Join(dir, "dibs.db"), sealed))
		check(t, CheckFile(filepath.Join(dir, "dibs.db")))
		compact := openIn(t, dir)
		if digestOf(t, compact, 100) != want {
			t.Errorf("sealed %t: the contents differ", sealed)
		}
		for i, want := range []bool{sealed, true} {
			k := keyOf(ByState, i)
			if _, size, _ := locate(t, compact, ByState, k); (size > len(k)) != want {
				t.Errorf("sealed %t: record %d takes %d bytes", sealed, i, size)
			}
		}
	}
}

func TestSeek_InBucketsThatATransactionHasEmptied(t *testing.T) {
	t.Parallel()
	check(t, mixedFile(t).Update(func(tx *Tx) error {
		for _, b := range slices.Sorted(maps.Keys(shapes)) {
			for i := range recordsEach {
				if found, _ := tx.First(b, nil); !bytes.Equal(found, keyOf(b, i)) || tx.Has(b, Key("~")) {
					return fmt.Errorf("the first key is %q, want %q", found, keyOf(b, i))
				}
				tx.Delete(b, keyOf(b, i))
			}
			if tx.Has(b, keyOf(b, 100)) {
				return errors.New("a deleted key is there")
			}
		}
		return nil
	}))
}
