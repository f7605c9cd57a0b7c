package kv

import (
	"errors"
	"fmt"
	"os"
)

// compactBytes bounds one transaction of a compaction, and so its memory.
const compactBytes = 8 << 20

// CompactTo writes the records into a new file that has no free pages. With sealed, those
// that have no checksum get one, except in Meta.
func (f *File) CompactTo(path string, sealed bool) error {
	if err := f.Save(); err != nil {
		return err
	}
	to, err := Open(path, func(*Tx) error { return nil })
	if err != nil {
		return err
	}
	err = f.View(func(from *Tx) (err error) {
		for next := (Place{}); err == nil && !next.AtEnd(); {
			err = update(to.db, func(tx *Tx) error {
				next = copySome(from, tx, next, sealed)
				return nil
			})
		}
		return err
	})
	used := to.Size()
	if err = errors.Join(err, to.Close()); err != nil {
		return fmt.Errorf("write a compact copy: %w", err)
	}
	return os.Truncate(path, used) // bbolt extends a file ahead of its writes.
}

func copySome(from, to *Tx, at Place, sealed bool) (next Place) {
	b, size := at.Bucket, 0
	to.bucket(b).FillPercent = 0.9 // A record that grows will still fit its page.
	for k, value := range from.Scan(b, nil, at.Key) {
		if size += pageElement + len(k) + len(value); size > compactBytes {
			return Place{b, k}
		}
		if sealed && b != Meta {
			to.write(b, newChange(b, k, value, true))
		} else {
			to.write(b, &change{key: k, stored: from.bucket(b).Get(k)})
		}
	}
	return Place{Bucket: b + 1}
}
