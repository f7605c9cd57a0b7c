//go:build !system

package faults

import (
	"testing"

	"dibs/internal/e2e/rig"
)

func systemFaults() []fault { return nil }

func longRun(t *testing.T) (rig.Binary, []fault) { return rig.Built(t), quickFaults() }

func plugIn(*rig.Node) error { return nil }
