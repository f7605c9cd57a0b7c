package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
)

func TestCheckFile_RefusesWhatWouldCrashBbolt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dibs.db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true})
	if err != nil {
		t.Fatal(err)
	}
	pageSize, root := db.Info().PageSize, 0
	filled := db.Update(func(btx *bbolt.Tx) error {
		bucket, err := btx.CreateBucket([]byte("cards"))
		for i := 0; err == nil && i < 20; i++ {
			err = bucket.Put(fmt.Appendf(nil, "key%02d", i), Encode([][]byte{make([]byte, i*pageSize/20)}))
		}
		return err
	})
	viewed := db.View(func(btx *bbolt.Tx) error {
		root = int(btx.Bucket([]byte("cards")).Root())
		return nil
	})
	closed := db.Close()
	sound, err := os.ReadFile(path)
	if err := errors.Join(filled, viewed, closed, err, CheckFile(path)); err != nil {
		t.Fatal(err)
	}

	order := binary.NativeEndian
	branch := root*pageSize + pageHeader // its first element
	leaf := int(order.Uint64(sound[branch+8:]))*pageSize + pageHeader
	for name, rot := range map[string]func(file []byte){
		"a value past the end":  func(file []byte) { order.PutUint32(file[leaf+12:], 1<<24) },
		"too many elements":     func(file []byte) { order.PutUint16(file[leaf-6:], 1<<15) },
		"too many pages":        func(file []byte) { order.PutUint32(file[leaf-4:], 1<<30) },
		"a circle":              func(file []byte) { order.PutUint64(file[branch+8:], uint64(root)) },
		"a page past the end":   func(file []byte) { order.PutUint64(file[branch+8:], 1<<40) },
		"a misleading branch":   func(file []byte) { file[branch+int(order.Uint32(file[branch:]))+4]++ },
		"one element too few":   func(file []byte) { file[leaf-6]-- },
		"a changed bucket name": func(file []byte) { copy(file, bytes.ReplaceAll(file, []byte("cards"), []byte("carts"))) },
		"a value as a bucket":   func(file []byte) { order.PutUint32(file[leaf:], holdsBucket) },
	} {
		file := slices.Clone(sound)
		rot(file)
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := CheckFile(path); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
