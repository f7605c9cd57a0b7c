package kv

import (
	"bytes"
	"fmt"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/bbolt"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkChecks gives the CPU time of look-ups and synced writes with every check, over
// that of the same on bare bbolt. It does none of a press's other work.
func BenchmarkChecks(b *testing.B) {
	buckets := []Bucket{Cards, Sends, People, Presses, Events, Jobs, Lanes, Ready, ByState, ByUser}
	value := Encode([][]byte{make([]byte, 60)})
	for _, presses := range []int{1, 100} {
		b.Run(fmt.Sprint(presses, " presses a commit"), func(b *testing.B) {
			checked, bare := openIn(b, b.TempDir()), openIn(b, b.TempDir())
			each := func(round int, do func(Bucket, Key)) {
				for i := range presses {
					for _, bucket := range buckets {
						do(bucket, NewKey().Number(uint64(round*presses+i)).Tail("sixteen more bytes"))
					}
				}
			}
			var took [2]time.Duration
			for round := 0; b.Loop(); round++ {
				began := cpuTime(b)
				check(b, checked.Update(func(tx *Tx) error {
					tx.Seal()
					each(round, func(bucket Bucket, k Key) {
						if !tx.Has(bucket, k) {
							tx.PutRaw(bucket, k, value)
						}
					})
					return nil
				}))
				between := cpuTime(b)
				check(b, bare.db.Update(func(btx *bbolt.Tx) error {
					tx, cursors := Tx{btx: btx}, [bucketCount]*bbolt.Cursor{}
					each(round, func(bucket Bucket, k Key) {
						if cursors[bucket] == nil {
							cursors[bucket] = tx.bucket(bucket).Cursor()
						}
						if found, _ := cursors[bucket].Seek(k); !bytes.Equal(found, k) {
							Check(tx.bucket(bucket).Put(k, value))
						}
					})
					return nil
				}))
				took[0], took[1] = took[0]+between-began, took[1]+cpuTime(b)-between
			}
			b.ReportMetric(float64(took[0])/float64(took[1]), "x-bare")
			b.ReportMetric(float64(took[0]-took[1])/float64(b.N*presses), "extra-ns/press")
		})
	}
}
