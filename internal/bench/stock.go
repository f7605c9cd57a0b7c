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

// stock returns a new store file for nodes to start from. It holds so many old
// cards, and what add makes.
func (b *bench) stock(ctx context.Context, r release, oldCards int, add func(*filler)) (string, error) {
	dir, err := os.MkdirTemp(b.scratch, "stock-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "dibs.db")
	if oldCards > 0 {
		history, err := b.historyFile(ctx, r, oldCards)
		if err != nil {
			return "", err
		}
		if err := copyFile(path, history); err != nil {
			return "", err
		}
	}
	return path, fill(ctx, path, r, time.Now(), add)
}

// stocksFor makes a stock of open tickets for each release in the field.
func (b *bench) stocksFor(ctx context.Context, field []contender, cards []card.ID) (_ map[release]string, err error) {
	stocks := map[release]string{}
	for _, c := range field {
		if r := c.dibs.release; c.baseline == nil && stocks[r] == "" && err == nil {
			stocks[r], err = b.stock(ctx, r, 0, tickets(cards))
		}
	}
	return stocks, err
}

// tickets makes open tickets.
func tickets(ids []card.ID) func(*filler) {
	return func(f *filler) { f.send(fixture.Ticket(), ids) }
}

// makeHistories fills the stores of all sizes at once, since one keeps only one
// processor busy.
func (b *bench) makeHistories(ctx context.Context) error {
	fills, ctx := errgroup.WithContext(ctx)
	begin := func(r release, count int) {
		fills.Go(func() error {
			_, err := b.historyFile(ctx, r, count)
			return err
		})
	}
	for _, count := range slices.Compact(slices.Sorted(slices.Values(b.history))) {
		begin(thisRelease, count)
	}
	if b.previous != "" {
		begin(previousRelease, b.history[0])
	}
	return fills.Wait()
}

// historyFile returns a store of old cards, from an earlier run if it can.
func (b *bench) historyFile(ctx context.Context, r release, count int) (string, error) {
	partial := filepath.Join(b.scratch, fmt.Sprintf("partial-%d-%d.db", r, count))
	digest, err := layout(ctx, r, partial)
	if err != nil {
		return "", err
	}
	path := filepath.Join(b.dir, fmt.Sprintf("history-%d-%s.db", count, digest))
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) < historyKeeps {
		return path, nil
	}
	log.Printf("making %s old cards in %s", thousands(count), path)
	if err := fill(ctx, partial, r, time.Now(), func(f *filler) { f.history(count) }); err != nil {
		return "", errors.Join(err, os.Remove(partial))
	}
	return path, os.Rename(partial, path)
}

// layout digests a small history, so it changes with what the store writes. It
// borrows path.
func layout(ctx context.Context, r release, path string) (digest string, err error) {
	defer os.Remove(path)
	err = fill(ctx, path, r, time.Unix(1_800_000_000, 0), func(f *filler) {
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
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	err = db.View(func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	})
	return size, errors.Join(err, db.Close())
}
