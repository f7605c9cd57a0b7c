package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// report writes Markdown: a table as each row ends, and the targets last.
type report struct {
	out     io.Writer
	showCPU bool
	targets table
}

// table is lines of cells, of which the first is the heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (r *report) print(title string, t table) {
	if len(t) < 2 {
		return
	}
	fmt.Fprintf(r.out, "\n### %s\n\n", title)
	for i, cells := range t {
		fmt.Fprintf(r.out, "| %s |\n", strings.Join(cells, " | "))
		if i == 0 {
			fmt.Fprintf(r.out, "|%s\n", strings.Repeat("---|", len(cells)))
		}
	}
}

// result is one line of a row's table.
type result struct {
	title string
	rounds
}

// printCPU shows where the processor time of each press or job went.
func (r *report) printCPU(results []result) {
	if !r.showCPU {
		return
	}
	t := table{{"Case", "System, µs", "By process, µs", "Driver and stand-in, µs", "Cores busy"}}
	for _, c := range results {
		var parts []string
		for i, role := range c.rounds[0].roles {
			parts = append(parts, role+" "+tenths(c.median(func(s sample) float64 { return s.each(s.cpu[i]) })))
		}
		driver := func(s sample) float64 { return s.each(s.driverCPU) }
		busy := func(s sample) float64 { return (s.cpuEach() + driver(s)) / s.wallEach() }
		t.add(c.title, tenths(c.median(sample.cpuEach)), strings.Join(parts, ", "), tenths(c.median(driver)), hundredths(c.median(busy)))
	}
	r.print("CPU time for each", t)
}

func (r *report) atLeast(what string, got, want float64, unit string) {
	r.target(what, "≥", got, want, unit, got >= want)
}

func (r *report) atMost(what string, got, want float64, unit string) {
	r.target(what, "≤", got, want, unit, got <= want)
}

func (r *report) target(what, sign string, got, want float64, unit string, reached bool) {
	verdict := "**no**"
	if reached {
		verdict = "yes"
	}
	r.targets.add(what, fmt.Sprintf("%s %g %s", sign, want, unit), hundredths(got)+" "+unit, verdict)
}

func (r *report) summary() {
	r.print("Targets", append(table{{"Work", "Target", "Measured", "Reached"}}, r.targets...))
}

// preamble leaves out whatever it cannot find.
func (r *report) preamble(ctx context.Context, args []string, dir string) {
	t := table{{"Part", "In this run"}}
	t.add("Command", "`"+strings.Join(append([]string{"go run ./internal/bench"}, args...), " ")+"`")
	t.add("Processor", fmt.Sprintf("%s, %d cores", procValue("/proc/cpuinfo", "model name"), runtime.NumCPU()))
	if kibibytes, err := strconv.ParseFloat(strings.TrimSuffix(procValue("/proc/meminfo", "MemTotal"), " kB"), 64); err == nil {
		t.add("Memory", tenths(kibibytes/(1<<20))+" GiB")
	}
	if took, err := syncTime(dir); err == nil {
		t.add("Disk", hundredths(took)+" ms to rewrite and sync 4 KiB")
	}
	for _, tool := range [][]string{
		{"File system", "findmnt", "--noheadings", "--output", "FSTYPE", "--target", dir}, {"Kernel", "uname", "-sr"},
		{"Go", "go", "env", "GOVERSION"}, {"Redis", "redis-cli", "--version"}, {"etcd", "etcd", "--version"},
	} {
		if said, err := output(ctx, tool[1], tool[2:]...); err == nil {
			line, _, _ := strings.Cut(said, "\n")
			t.add(tool[0], strings.TrimPrefix(strings.TrimPrefix(line, "redis-cli "), "etcd Version: "))
		}
	}
	r.print("Machine", t)
}

func procValue(path, name string) string {
	text, _ := os.ReadFile(path) // not every system has it
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}

func tenths(v float64) string     { return strconv.FormatFloat(v, 'f', 1, 64) }
func hundredths(v float64) string { return strconv.FormatFloat(v, 'f', 2, 64) }
func whole(v float64) string      { return thousands(int(math.Round(v))) }

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
