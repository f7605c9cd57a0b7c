package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"dibs/internal/view"
)

type options struct {
	rows, systems []string
	rounds        int

	connections, presses int
	rate                 int
	duration             time.Duration
	kills                int
	history              []int
	crowd, backlog       int
	shrink               int

	dir, binary, profile    string
	previous, previousStore string
	prepare, cpu            bool
}

func parseOptions(args []string) (options, error) {
	o := options{
		rows:    slices.Concat(view.Map(rows(), func(r row) []string { return r.names })...),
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
	count(&o.presses, "presses", 20_000, "the `number` of presses in a round of race and single; the other closed loops use a quarter")
	count(&o.rate, "rate", 200, "`presses` a second of an open loop")
	flags.DurationVar(&o.duration, "duration", 10*time.Second, "the length of a round of an open loop")
	count(&o.kills, "kills", 30, "how many `times` to kill or freeze each leader")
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
	count(&o.shrink, "shrink", 1, "a `number` by which to divide the sizes that have no flag of their own")
	flags.StringVar(&o.dir, "dir", "", "a `folder` on the disk to measure, which also keeps the big stores for the next run (default: a temporary one)")
	flags.StringVar(&o.profile, "profile", "", "a `folder` for CPU and allocation profiles of each dibs node and of the driver")
	flags.StringVar(&o.binary, "binary", "", "the `path` of a dibs to measure (default: one built from this checkout)")
	flags.StringVar(&o.previous, "previous", "", "the `path` of the previous release's dibs, to measure beside this one")
	flags.StringVar(&o.previousStore, "previous-store", "", "the `path` of a history-*.db that the previous release's bench made, of the last size in -stored")
	flags.BoolVar(&o.prepare, "prepare", false, "make the big stores in -dir, and measure nothing")
	flags.BoolVar(&o.cpu, "cpu", false, "also print each process's CPU time")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag; choose rows with -rows", flags.Arg(0))
	}
	switch {
	case o.pressesIn(o.duration) < 1:
		return o, errors.New("-duration is too short for one press at this -rate")
	case o.prepare && o.dir == "":
		return o, errors.New("-prepare needs a -dir in which to keep the stores")
	case o.previousStore != "" && o.previous == "":
		return o, errors.New("-previous-store needs -previous, the dibs that is to run on it")
	case o.binary != "" && o.profile != "":
		return o, errors.New("-profile builds a dibs of its own, so leave -binary out")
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

// sized is a row's full size, shrunk as asked.
func (o options) sized(full int) int { return max(full/o.shrink, 1) }
