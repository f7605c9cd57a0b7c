package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dibs/store"
)

// smallStore is the file of a store at index 1, with cards enough to need branch pages.
func smallStore(f *testing.F) []byte {
	st, err := store.Open(filepath.Join(f.TempDir(), "dibs.db"))
	check(f, err)
	var commands [][]byte
	for i := range 40 {
		commands = append(commands, store.Encode(claim(fmt.Sprint("T-", i), "lisi")))
	}
	_, err = st.Apply([]store.Entry{{Index: 1, Term: 1, Data: store.EncodeEntry(time.Now(), commands)}})
	check(f, err)
	snapshot, err := st.Snapshot()
	check(f, err)
	var contents bytes.Buffer
	_, err = snapshot.WriteTo(&contents)
	check(f, errors.Join(err, snapshot.Close(), st.Close()))
	return contents.Bytes()
}

func pack(t testing.TB, contents []byte) []byte {
	var file bytes.Buffer
	check(t, writeBackup(&file, BackupInfo{Format: 1, Index: 1, Size: int64(len(contents))}, bytes.NewReader(contents)))
	return file.Bytes()
}

func FuzzVerifyBackup_File(f *testing.F) {
	contents := smallStore(f)
	good := pack(f, contents)
	_, err := VerifyBackup(bytes.NewReader(good), f.TempDir())
	check(f, err)
	for _, seed := range [][]byte{
		good, good[:len(good)/2], pack(f, []byte("no store")), pack(f, contents[:len(contents)/2]),
		[]byte("dibs backup 1\n{\"size\":9223372036854775807}\n"),
	} {
		f.Add(seed)
	}
	// The byte that is added spoils a whole backup, should the fuzzer make one.
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := VerifyBackup(bytes.NewReader(append(slices.Clone(file), 0)), t.TempDir()); !errors.Is(err, ErrBadBackup) && !isRefusal(err) {
			t.Errorf("got %v", err)
		}
	})
}

// A store that rotted before its backup was taken has the right checksum. A node
// may accept or refuse that backup, and must outlive it.
func FuzzVerifyBackup_Store(f *testing.F) {
	contents, pageSize := smallStore(f), os.Getpagesize()
	pages := len(contents) / pageSize
	for page := range uint8(pages) {
		// Here lie the count of a page's further pages, and the length of its first value.
		for _, offset := range []uint16{12, 30} {
			f.Add(page, offset, []byte{0xff})
		}
	}
	f.Fuzz(func(t *testing.T, page uint8, offset uint16, rot []byte) {
		rotten := slices.Clone(contents)
		copy(rotten[int(page)%pages*pageSize+int(offset)%pageSize:], rot)
		if _, err := VerifyBackup(bytes.NewReader(pack(t, rotten)), t.TempDir()); err != nil && !errors.Is(err, ErrBadBackup) {
			t.Errorf("got %v", err)
		}
	})
}
