package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/store"
)

// historyKeeps is how long a store of old cards is reused. Later, its oldest cards
// would be nearing their purge.
const historyKeeps = 30 * 24 * time.Hour

// stock returns a new store file for nodes to start from. It holds the store at
// history, if there is one, the stand-in's company, and what add makes.
func (b *bench) stock(ctx context.Context, format int, history string, add func(*filler)) (string, error) {
	dir, err := os.MkdirTemp(b.scratch, "stock-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "dibs.db")
	if history != "" {
		if err := copyFile(path, history); err != nil {
			return "", err
		}
	}
	return path, fill(ctx, path, format, b.standIn.manner.Load().company, time.Now(), add)
}

// stocksFor makes a stock of open tickets for each format in the field.
func (b *bench) stocksFor(ctx context.Context, field []contender, cards []card.ID) (_ map[int]string, err error) {
	stocks := map[int]string{}
	for _, c := range field {
		if format := c.dibs.format(); c.baseline == nil && stocks[format] == "" && err == nil {
			stocks[format], err = b.stock(ctx, format, "", tickets(cards))
		}
	}
	return stocks, err
}

// tickets makes open tickets.
func tickets(ids []card.ID) func(*filler) {
	return func(f *filler) { f.send(fixture.Ticket(), toStaff(), ids...) }
}

// makeHistories fills the stores of all sizes at once.
func (b *bench) makeHistories(ctx context.Context) error {
	fills, ctx := errgroup.WithContext(ctx)
	for _, count := range slices.Compact(slices.Sorted(slices.Values(b.history))) {
		fills.Go(func() error {
			_, err := b.historyFile(ctx, count)
			return err
		})
	}
	return fills.Wait()
}

// historyFile returns a store of old cards, from an earlier run if it can. For none, it returns no path.
func (b *bench) historyFile(ctx context.Context, count int) (string, error) {
	if count == 0 {
		return "", nil
	}
	partial := filepath.Join(b.scratch, fmt.Sprintf("partial-%d.db", count))
	digest, err := layout(ctx, partial)
	if err != nil {
		return "", err
	}
	path := filepath.Join(b.dir, fmt.Sprintf("history-%d-%s.db", count, digest))
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) < historyKeeps {
		return path, nil
	}
	log.Printf("making %s old cards in %s", thousands(count), path)
	if err := fill(ctx, partial, store.Format, usualCompany(), time.Now(), func(f *filler) { f.history(count) }); err != nil {
		return "", errors.Join(err, os.Remove(partial))
	}
	return path, os.Rename(partial, path)
}

// layout digests a small history, so it changes with what the store writes. It
// borrows path.
func layout(ctx context.Context, path string) (digest string, err error) {
	defer os.Remove(path)
	err = fill(ctx, path, store.Format, usualCompany(), time.Unix(1_800_000_000, 0), func(f *filler) {
		f.history(10)
		f.view(func(tx *store.Tx) error {
			digest = tx.Hash()[:12]
			return nil
		})
	})
	return digest, err
}

// usedBytes is the size of a store file, without the room that it has grown ahead.
func usedBytes(path string) (size int64, err error) {
	err = inFile(path, func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	})
	return size, err
}

// recordBytes is the size of a store's keys and values, whatever pages they fall on.
func recordBytes(path string) (size int, err error) {
	err = inFile(path, func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, b *bbolt.Bucket) error {
			return b.ForEach(func(k, v []byte) error {
				size += len(k) + len(v)
				return nil
			})
		})
	})
	return size, err
}

func inFile(path string, read func(*bbolt.Tx) error) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	return errors.Join(db.View(read), db.Close())
}
