package rig

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"dibs/internal/wecomsim"
)

// built is the one binary of a test process.
var built struct {
	dir    string
	once   sync.Once
	binary Binary
	err    error
}

// Main is the TestMain of a package that uses the rig.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "dibs-rig-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	built.dir = dir
	m.Run()
}

// Parallel lets n tests run at once, for a TestMain whose tests mostly wait, so
// that one for each core would be too few. The command line has the last word.
func Parallel(n int) {
	if err := flag.Set("test.parallel", strconv.Itoa(n)); err != nil {
		panic(err)
	}
}

// Built returns the binary that $DIBS_TEST_BINARY names, or else builds one,
// once for the process. It skips the test under -short.
func Built(t testing.TB) Binary {
	t.Helper()
	if testing.Short() {
		t.Skip("runs the built binary")
	}
	if built.dir == "" {
		t.Fatal("the package needs: func TestMain(m *testing.M) { rig.Main(m) }")
	}
	built.once.Do(func() {
		if built.binary = Binary(os.Getenv("DIBS_TEST_BINARY")); built.binary != "" {
			_, built.err = os.Stat(string(built.binary))
		} else if built.err = visitSources(); built.err == nil {
			built.binary, built.err = Build(context.Background(), built.dir)
		}
	})
	Check(t, built.err)
	return built.binary
}

// visitSources lists the module's folders. "go test" notes what a test has
// read, and would otherwise reuse a result from before the product changed.
func visitSources() error {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("find the module: %w", err)
	}
	return filepath.WalkDir(filepath.Dir(string(goMod)), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}

// Prepare writes a cluster's files and starts nothing. When the test ends it
// kills the nodes, looks for crashes, and shows the logs if the test failed.
func Prepare(t testing.TB, options Options) *Cluster {
	t.Helper()
	if options.Binary == "" {
		options.Binary = Built(t)
	}
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	c, err := NewCluster(t.Context(), options)
	Check(t, err)
	t.Cleanup(func() {
		c.Close()
		if c.Company != nil {
			for _, violation := range c.Company.Sim.Violations() {
				t.Errorf("WeCom's rules were broken: %v", violation)
			}
		}
		for _, n := range c.Nodes {
			if log := n.Log(); strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "DATA RACE") {
				t.Errorf("%s crashed:\n%s", n.Name, log)
			}
		}
		if t.Failed() {
			t.Log("\n" + c.Logs())
		}
	})
	return c
}

// Start is Prepare, and then waits until every node is ready.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := Prepare(t, options)
	Check(t, c.Start(t.Context()))
	return c
}

// StartCompany is NewCompany until the test ends. A cluster that Prepare gives
// it to fails the test for any violation of WeCom's rules.
func StartCompany(t testing.TB, config wecomsim.Config, people int) *Company {
	t.Helper()
	c, err := NewCompany(config, people)
	Check(t, err)
	t.Cleanup(c.Sim.Close)
	return c
}

// StartBackend is NewBackend until the test ends, which a bad signature fails.
func StartBackend(t testing.TB, answer Answer) *Backend {
	b := NewBackend(answer)
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Errorf("the backend refused a call: %v", err)
		}
	})
	return b
}

// FreeAddress reserves a port on loopback until the test ends.
func FreeAddress(t testing.TB) string {
	t.Helper()
	var ports Ports
	address, err := ports.Address()
	Check(t, err)
	t.Cleanup(ports.Release)
	return address
}

// Eventually fails the test unless check returns nil within Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Check(t, Poll(t.Context(), Patience, check))
}

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is Check for a call with a result: Must(c.Leader(ctx))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}
