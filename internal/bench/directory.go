package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/store"
)

const (
	departmentSize = 25
	// readingDelay is WeCom's time over a call. With none, a reading would be over
	// before enough presses had come for a p99.
	readingDelay = 20 * time.Millisecond
	// readingPressing is the longest that presses go on during one reading.
	readingPressing = 30 * time.Second
	logGoal         = 10 // KB
)

// readings is what a large directory came to.
type readings struct {
	steady, first, unchanged rounds
	loggedBytes              int
	heap                     peakHeap
}

func (b *bench) directory(ctx context.Context) error {
	// The staff stay in the company, so that the first reading only adds people.
	large := append(usualCompany(), newCompany(staff/departmentSize+b.sized(2000), departmentSize)[staff/departmentSize:]...)
	var r readings
	for range b.rounds {
		cards := newCards(b.pressesIn(warmUpTime + b.duration + 2*readingPressing))
		b.standIn.behave(usualCompany(), readingDelay)
		err := b.withDibs(ctx, dibsSetup{draining: true}, tickets(cards), func(c *dibsCluster) error {
			return b.measureReadings(ctx, c, large, &supply{cards}, &r)
		})
		if err != nil {
			return err
		}
	}
	title := fmt.Sprintf("%s people in %s departments", thousands(large.size()), thousands(len(large)))
	t := table{{"Presses during", "p99, ms", "For, s"}}
	for i, during := range []result{{"no reading", r.steady}, {"the first reading", r.first}, {"an unchanged reading", r.unchanged}} {
		t.add(during.title, during.spread(sample.p99, tenths), during.spread(sample.seconds, tenths))
		if i > 0 {
			b.report.atMost(title+": p99 during "+during.title, during.median(sample.p99)/r.steady.median(sample.p99), growthGoal, "×")
		}
	}
	b.report.print(title, t)
	b.report.atMost(title+": heap", float64(r.heap), heapGoal, "MiB")
	b.report.atMost(title+": the log of an unchanged reading", float64(r.loggedBytes)/1000, logGoal, "KB")
	return nil
}

func (b *bench) measureReadings(ctx context.Context, c *dibsCluster, large company, cards *supply, r *readings) error {
	err := r.heap.watch(ctx, c, func() error { // the watching has a cost, which every case should bear
		m, err := b.measureSteady(ctx, "steady", c, cards.presses(b.pressesIn(warmUpTime)+b.pressesIn(b.duration)))
		r.steady = append(r.steady, m)
		return err
	})
	if err != nil {
		return err
	}
	b.standIn.behave(large, readingDelay)
	for i, into := range []*rounds{&r.first, &r.unchanged} {
		err := r.heap.watch(ctx, c, func() error {
			m, err := b.measureDuring(ctx, fmt.Sprint("reading-", i+1), c, cards.presses(b.pressesIn(readingPressing)), func() error { return c.read(ctx, large) })
			*into = append(*into, m)
			return err
		})
		if err != nil {
			return err
		}
		// A leader's quota of calls covers only one such reading at full speed.
		if _, err := c.restartLeader(ctx); err != nil {
			return err
		}
	}
	b.standIn.behave(large, 0)
	logged, err := c.loggedBy(ctx, func() error { return c.read(ctx, large) })
	r.loggedBytes = max(r.loggedBytes, logged)
	return err
}

// read has the directory read, which must then hold the whole company.
func (c *dibsCluster) read(ctx context.Context, firm company) error {
	if err := c.API().Call(ctx, http.MethodPost, "/v1/directory/"+fixture.App+"/sync", nil, nil); err != nil {
		return err
	}
	status, err := c.API().Status(ctx)
	if err != nil {
		return err
	}
	if d := status.Apps[0].Directory; d.People != firm.size() || d.Departments != len(firm.departments()) || d.Problem != "" {
		return fmt.Errorf("expected %d people, but the directory is %+v", firm.size(), d)
	}
	return nil
}

// loggedBy returns the bytes of the entries that work adds to the log. To read them, it kills the leader.
func (c *dibsCluster) loggedBy(ctx context.Context, work func() error) (bytes int, err error) {
	if err := c.pause(ctx); err != nil {
		return 0, err
	}
	leader, err := c.Leader(ctx)
	if err != nil {
		return 0, err
	}
	before, err := metric(ctx, leader.APIAddress, "dibs_raft_commit_index")
	if err := errors.Join(err, work()); err != nil {
		return 0, err
	}
	leader.Kill()
	err = inFile(filepath.Join(leader.DataDir(), "raft.db"), func(tx *bbolt.Tx) error {
		entries := tx.Bucket([]byte("logs")).Cursor() // by index
		for k, v := entries.Seek(binary.BigEndian.AppendUint64(nil, uint64(before)+1)); k != nil; k, v = entries.Next() {
			bytes += len(k) + len(v)
		}
		return nil
	})
	if err == nil && bytes == 0 {
		err = errors.New("the leader's log has no entry of the work")
	}
	return bytes, err
}

// roster needs no cluster: every node stores the same records.
func (b *bench) roster(ctx context.Context) error {
	const cards, goal = 1000, 2
	firm := newCompany(1, max(b.sized(5000), 2))
	members := firm[0]
	b.standIn.behave(firm, 0)
	t, each := table{{"To", "Bytes of a card after the first"}}, [2]float64{}
	titles := [2]string{"two people", "a department of " + thousands(len(members))}
	for i, to := range []card.Audience{{Users: members[len(members)-2:]}, {Departments: []int64{departmentAt(0)}}} {
		var sizes []int
		for _, count := range []int{1, 1 + cards} {
			ids := newCards(count)
			stock, err := b.stock(ctx, store.Format, "", func(f *filler) {
				f.send(fixture.Ticket(), to, ids...)
				f.view(func(tx *store.Tx) error {
					if _, asked := tx.Person(ids[count-1], members[len(members)-1]); !asked {
						return fmt.Errorf("the card to %s does not know its people", titles[i])
					}
					return nil
				})
			})
			if err != nil {
				return err
			}
			size, err := recordBytes(stock)
			if sizes = append(sizes, size); err != nil {
				return err
			}
		}
		each[i] = float64(sizes[1]-sizes[0]) / cards
		t.add(titles[i], whole(each[i]))
	}
	b.report.print("Stored size of a claim card", t)
	b.report.atMost("Bytes of a card to "+titles[1], each[1]/each[0], goal, "×")
	return nil
}
