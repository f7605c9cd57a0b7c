package cli

import (
	"testing"

	"dibs/internal/e2e/rig"
)

func TestMain(m *testing.M) {
	rig.Parallel(6)
	m.Run()
}
