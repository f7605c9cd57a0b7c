package node

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
)

// registered returns the labels of each metric, including those that have no
// series until something happens.
func registered(t *testing.T) map[string][]string {
	n := newNodes(t, 1)[0]
	n.start()
	descs := make(chan *prometheus.Desc, 1000)
	n.registry.Describe(descs)
	close(descs)
	metrics := map[string][]string{}
	shape := regexp.MustCompile(`fqName: "(dibs_\w+)".*variableLabels: \{(.*?)\}`)
	for desc := range descs {
		if found := shape.FindStringSubmatch(desc.String()); found != nil {
			metrics[found[1]] = strings.Split(found[2], ",")
		}
	}
	return metrics
}

func TestMetrics_RulesAndRunbookNameTheRealOnes(t *testing.T) {
	metrics := registered(t)
	rules := string(must(os.ReadFile("../../deploy/alerts.yml")))
	for _, use := range regexp.MustCompile(`(dibs_\w+?)(?:_bucket)?\b(?:\{(\w+))?`).FindAllStringSubmatch(rules, -1) {
		if labels, ok := metrics[use[1]]; !ok || use[2] != "" && !slices.Contains(labels, use[2]) {
			t.Errorf("alerts.yml uses %s, which no node reports", use[0])
		}
	}

	var listed []string
	for _, name := range regexp.MustCompile("(?m)^\\| `(dibs_\\w+)").FindAllSubmatch(must(os.ReadFile("../../docs/operations.md")), -1) {
		listed = append(listed, string(name[1]))
	}
	slices.Sort(listed)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(metrics)), listed); diff != "" {
		t.Errorf("the metrics in operations.md (-code +page):\n%s", diff)
	}
}
