package store_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"dibs/internal/view"
	"dibs/store"
)

var record = flag.Bool("record", false, "record the golden log of the newest format; never do so for one that has been released")

// A golden log is a long run of commands, with what the release that froze its
// format made of them. Nodes of different releases share a cluster, so every
// later build must make exactly the same of them.
type golden []stretch

type stretch struct {
	Entries []store.Entry
	// Results digests the results of the entries, Contents the store after them,
	// and Bodies what backends and feeds would be sent for the jobs that wait then.
	Results, Bodies []byte
	Contents        string
}

const entriesPerStretch = 100

func goldenPath(format int) string { return fmt.Sprintf("testdata/golden-%d.cbor.gz", format) }

// replay applies entries, and says what came of them.
func replay(f *fixture, entries []store.Entry) stretch {
	results, err := f.Apply(entries)
	f.must(err)
	if entries[0].Index%3 == 0 { // What is saved and what is not must make no difference.
		f.must(f.Save())
	}
	digest := sha256.New()
	for _, result := range slices.Concat(results...) {
		digest.Write(result.Bytes())
	}
	return stretch{Entries: entries, Results: digest.Sum(nil), Contents: f.hash(), Bodies: bodies(f)}
}

func bodies(f *fixture) []byte {
	digest := sha256.New()
	out := json.NewEncoder(digest)
	f.must(f.View(func(tx *store.Tx) error {
		for job := range tx.Queue.Jobs(erp, 0) {
			job := job.(*store.CallJob)
			c, _ := tx.CardThen(job.Card, job.Then)
			f.must(out.Encode(job.Then.Event.ID()))
			f.must(out.Encode(view.CallOf(c, job.Then)))
		}
		for job := range tx.Queue.Jobs("feed:audit", 0) {
			job := job.(*store.FeedJob)
			f.must(out.Encode(job.Batch.ID()))
			f.must(out.Encode(view.FeedOf(tx, job.Batch)))
		}
		return nil
	}))
	return digest.Sum(nil)
}

func recordGolden(t *testing.T) {
	leader, follower := open(t), open(t)
	traffic := newTraffic(leader, rand.New(rand.NewPCG(store.Format, 0)))
	traffic.play(500) // so that the newest format meets the records of the first
	do(leader, store.RaiseFormat{To: store.Format})
	traffic.play(12_000)
	traffic.crowd()
	var log golden
	for entries := range slices.Chunk(leader.entries, entriesPerStretch) {
		log = append(log, replay(follower, entries))
	}
	var file bytes.Buffer
	zip, err := gzip.NewWriterLevel(&file, gzip.BestCompression)
	leader.must(err)
	leader.must(cbor.NewEncoder(zip).Encode(log))
	leader.must(zip.Close())
	leader.must(os.WriteFile(goldenPath(store.Format), file.Bytes(), 0o644))
}

func readGolden(f *fixture, format int) (log golden) {
	file, err := os.ReadFile(goldenPath(format))
	f.must(err)
	unzip, err := gzip.NewReader(bytes.NewReader(file))
	f.must(err)
	f.must(cbor.NewDecoder(unzip).Decode(&log))
	return log
}

func TestGolden_EveryFormatReplaysAsItWasRecorded(t *testing.T) {
	if *record {
		recordGolden(t)
	}
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			t.Parallel()
			f := open(t)
			for _, want := range readGolden(f, format) {
				got, first := replay(f, want.Entries), want.Entries[0].Index
				if got.Contents != want.Contents {
					t.Fatalf("the entries from %d on now store something else", first)
				}
				if !bytes.Equal(got.Results, want.Results) {
					t.Fatalf("the entries from %d on now have other results", first)
				}
				if !bytes.Equal(got.Bodies, want.Bodies) {
					t.Fatalf("the calls that wait after the entries from %d on now have other bodies", first)
				}
			}
		})
	}
}
