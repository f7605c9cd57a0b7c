//go:build system

package ops

import (
	"os/exec"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
)

func TestPrometheus_AcceptsTheSamplesAndTheMetrics(t *testing.T) {
	s := start(t, rig.Options{Nodes: 1})
	s.claim(1)
	lint := exec.Command("promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(s.metrics(s.Nodes[0]))
	expect(t, 0, rig.Run(lint))
	expect(t, 0, rig.Run(exec.Command("promtool", "check", "config", "../../../deploy/prometheus.yml")))
	expect(t, 0, rig.Run(exec.Command("promtool", "test", "rules", "testdata/alerts_test.yml")))
}
