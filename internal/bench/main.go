// Bench measures dibs, and the designs that it replaces, with one driver and the
// same presses. It prints Markdown. docs/performance.md explains the method.
//
// A wrong or missing answer fails its row. A missed target is a finding, and
// leaves the exit code at 0.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"dibs/internal/bench/profiler"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	log.SetFlags(log.Ltime)
	// The driver shares its processors with what it measures.
	debug.SetGCPercent(400)
	profiler.Idle()
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// row is one kind of work, with its table and its targets. One with several names
// measures the parts that are asked for.
type row struct {
	names   []string
	measure func(*bench, context.Context) error
}

func rows() []row {
	named := func(measure func(*bench, context.Context) error, names ...string) row { return row{names, measure} }
	return []row{
		named((*bench).race, "race"), named((*bench).single, "single"), named((*bench).latency, "latency"),
		named((*bench).failover, "failover"), named((*bench).frozen, "frozen"),
		named((*bench).answers, "answers"), named((*bench).jobs, "jobs"), named((*bench).capped, "capped"), named((*bench).steps, "steps"),
		named((*bench).urgent, "urgent"), named((*bench).departments, "departments"),
		named((*bench).roster, "roster"), named((*bench).directory, "directory"),
		named((*bench).alerts, "alerts"), named((*bench).shifts, "shifts"),
		named((*bench).stored, storedRow, compareRow, reportRow, inboxRow, backupRow),
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	b, err := newBench(o, out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	if o.prepare {
		return b.makeHistories(ctx)
	}
	if err := b.build(ctx); err != nil {
		return err
	}
	b.report.preamble(ctx, args, b.scratch)
	for _, r := range rows() {
		if !slices.ContainsFunc(o.rows, func(name string) bool { return slices.Contains(r.names, name) }) || ctx.Err() != nil {
			continue
		}
		b.row = r.names[0]
		b.standIn.behave(usualCompany(), 0)
		began := time.Now()
		if failure := r.measure(b, ctx); failure != nil {
			log.Printf("%s failed: %v", b.row, failure)
			err = errors.Join(err, fmt.Errorf("%s: %w", b.row, failure))
		}
		log.Printf("%s took %v", b.row, time.Since(began).Round(time.Second))
	}
	b.report.summary()
	return errors.Join(err, ctx.Err())
}
