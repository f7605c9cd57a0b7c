// Package e2e tests the built binary, as three processes, by what the
// simulated phones show.
package e2e

import (
	"flag"
	"testing"

	"dibs/internal/e2e/rig"
)

func TestMain(m *testing.M) {
	// The parallel tests mostly wait for timers, so one a core would be too few.
	// The command line is parsed later, and still has the last word.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	rig.Main(m)
}
