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
func (b *bench) stock(ctx context.Context, oldCards int, add func(*filler)) (string, error) {
	dir, err := os.MkdirTemp(b.scratch, "stock-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "dibs.db")
	if oldCards > 0 {
		history, err := b.historyFile(ctx, oldCards)
		if err != nil {
			return "", err
		}
		if err := copyFile(path, history); err != nil {
			return "", err
		}
	}
	return path, fill(ctx, path, time.Now(), add)
}

// tickets makes open tickets.
func tickets(ids []card.ID) func(*filler) {
	return func(f *filler) { f.send(fixture.Ticket(), ids) }
}

// makeHistories fills the stores of all sizes at once, since one keeps only one
// processor busy.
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

// historyFile returns a store of old cards, from an earlier run if it can.
func (b *bench) historyFile(ctx context.Context, count int) (string, error) {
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
	if err := fill(ctx, partial, time.Now(), func(f *filler) { f.history(count) }); err != nil {
		return "", errors.Join(err, os.Remove(partial))
	}
	return path, os.Rename(partial, path)
}

// layout digests a small history, so it changes with what the store writes. It
// borrows path.
func layout(ctx context.Context, path string) (digest string, err error) {
	defer os.Remove(path)
	err = fill(ctx, path, time.Unix(1_800_000_000, 0), func(f *filler) {
		f.history(10)
		f.view(func(tx *store.Tx) error {
			digest = tx.Hash()[:12]
			return nil
		})
	})
	return digest, err
}
