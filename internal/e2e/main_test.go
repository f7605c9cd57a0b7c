// Package e2e tests the built binary, as three processes, by what the
// simulated phones show.
package e2e

import (
	"testing"

	"dibs/internal/e2e/rig"
)

func TestMain(m *testing.M) {
	rig.Parallel(10)
	rig.Main(m)
}
