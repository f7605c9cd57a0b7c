// Bench measures dibs, and the designs that it replaces, with one driver and the
// same presses. It prints Markdown. docs/performance.md explains the method.
//
// A wrong or missing answer fails its row. A missed target is a finding, and
// leaves the exit code at 0.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"dibs/internal/view"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	log.SetFlags(log.Ltime)
	// The driver shares its processors with what it measures.
	debug.SetGCPercent(400)
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// row is one kind of work, with its table and its targets.
type row struct {
	name    string
	measure func(*bench, context.Context) error
}

func rows() []row {
	return []row{
		{"race", (*bench).race}, {"single", (*bench).single}, {"latency", (*bench).latency}, {"failover", (*bench).failover},
		{"stored", (*bench).stored}, {"answers", (*bench).answers}, {"jobs", (*bench).jobs},
	}
}

type options struct {
	rows, systems []string
	rounds        int

	connections, presses int
	rate                 int
	duration             time.Duration
	kills                int
	history              []int
	crowd, backlog       int

	dir, profile string
	cpu          bool
}

func parseOptions(args []string) (options, error) {
	o := options{
		rows:    view.Map(rows(), func(r row) string { return r.name }),
		systems: view.Map(contenders(), func(c contender) string { return c.name }),
		history: []int{100_000, 1_000_000},
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	choose(flags, "rows", &o.rows)
	choose(flags, "systems", &o.systems)
	count := func(into *int, name string, standard int, usage string) {
		*into = standard
		flags.Func(name, fmt.Sprintf("%s (default %d)", usage, standard), func(s string) (err error) {
			*into, err = positive(s)
			return err
		})
	}
	count(&o.rounds, "rounds", 3, "how many `times` to measure each case")
	count(&o.connections, "connections", 500, "the `number` of connections of a closed loop")
	count(&o.presses, "presses", 40_000, "the `number` of presses in a round of race and single; answers and jobs use a quarter")
	count(&o.rate, "rate", 200, "`presses` a second of an open loop")
	flags.DurationVar(&o.duration, "duration", 12*time.Second, "the length of a round of an open loop")
	count(&o.kills, "kills", 30, "how many `times` to kill each leader")
	flags.Func("stored", "`counts` of old cards to compare with an empty store (default 100000,1000000)", func(s string) error {
		o.history = nil
		for part := range strings.SplitSeq(s, ",") {
			n, err := positive(part)
			if err != nil {
				return err
			}
			o.history = append(o.history, n)
		}
		return nil
	})
	count(&o.crowd, "answers", 10_000, "the `number` of earlier answers on a crowded card")
	count(&o.backlog, "jobs", 100_000, "the `number` of jobs in a long queue")
	flags.StringVar(&o.dir, "dir", "", "a `folder` on the disk to measure, which also keeps the big stores for the next run (default: a temporary one)")
	flags.StringVar(&o.profile, "profile", "", "a `folder` for CPU and allocation profiles of each dibs node")
	flags.BoolVar(&o.cpu, "cpu", false, "also print each process's CPU time")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag; choose rows with -rows", flags.Arg(0))
	}
	if o.pressesIn(o.duration) < 1 {
		return o, errors.New("-duration is too short for one press at this -rate")
	}
	return o, nil
}

func positive(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 {
		return 0, errors.New("expected a whole number above zero")
	}
	return n, nil
}

// choose makes a flag that narrows a list of names.
func choose(flags *flag.FlagSet, name string, names *[]string) {
	known, all := *names, strings.Join(*names, ",")
	flags.Func(name, "`some` of "+all+" (default all)", func(s string) error {
		*names = strings.Split(s, ",")
		if slices.ContainsFunc(*names, func(n string) bool { return !slices.Contains(known, n) }) {
			return errors.New("expected some of " + all)
		}
		return nil
	})
}

// pressesIn is how many presses an open loop makes in d.
func (o options) pressesIn(d time.Duration) int { return int(d.Seconds() * float64(o.rate)) }

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	b, err := newBench(ctx, o, out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	b.report.preamble(ctx, args, b.scratch)
	for _, r := range rows() {
		if !slices.Contains(o.rows, r.name) || ctx.Err() != nil {
			continue
		}
		b.row = r.name
		if failure := r.measure(b, ctx); failure != nil {
			log.Printf("%s failed: %v", r.name, failure)
			err = errors.Join(err, fmt.Errorf("%s: %w", r.name, failure))
		}
	}
	b.report.summary()
	return errors.Join(err, ctx.Err())
}
