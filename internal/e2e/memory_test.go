//go:build system && long

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/alert"
	"dibs/internal/api"
	"dibs/internal/card"
	"dibs/internal/e2e/rig"
)

// The most, in MiB, that one request and that any number at once may add to a node.
const oneRequest, allRequests = 64, 384

const everyFormat = `
[alerts.prod]
app = "ops"
to = { users = ["u0001"] }
alertmanager_url = "http://%s"
text = "{{ len .Alerts.Firing }} {{ range .Alerts }}{{ .Labels.instance }}{{ .Annotations.summary }}{{ end }}"
[alerts.n9e]
app = "ops"
to = { users = ["u0001"] }
format = "nightingale"
[alerts.events]
app = "ops"
to = { users = ["u0001"] }
format = "events"
`

// shape is some bodies that are posted one after another, and the status of each.
type shape struct {
	path   string
	status int
	bodies []string
}

// times joins n copies of a pattern, with # replaced by the number of each.
func times(n int, pattern string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(pattern, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, ",")
}

func costlyShapes() map[string]shape {
	const prod, cards, ok, refused = "/v1/alerts/prod", "/v1/cards", http.StatusOK, http.StatusUnprocessableEntity
	alerts := func(status int, list string) shape {
		body := `{"status": "firing", "alerts": [` + list + `]}`
		return shape{prod, status, []string{body, strings.ReplaceAll(body, `"firing"`, `"resolved"`)}}
	}
	claim := func(status int, members string) shape {
		return shape{cards, status, []string{`{"app": "ops", "rule": "claim", "title": "T", ` + members + `}`}}
	}
	fill := func(text string) string { return strings.Repeat(text, (api.MaxAlertBody-1000)/len(text)) }
	const real = `{"status":"firing","labels":{"alertname":"Down","instance":"db#"},"annotations":{},` +
		`"startsAt":"2026-01-02T03:04:05.678Z","endsAt":"0001-01-01T00:00:00Z","generatorURL":"","fingerprint":"3407d122c7e#"}`
	const to = `"to": {"users": ["u0001"]}, `
	return map[string]shape{
		"the most real alerts":       alerts(ok, times(39_000, real)),
		"the most alerts":            alerts(ok, times(alert.MaxAlerts, `{"labels":{"a":"#","b":"1","c":"2","d":"3"},"annotations":{"e":"","f":"","g":""}}`)),
		"the most bare alerts":       alerts(ok, times(alert.MaxAlerts, `{"fingerprint":"#"}`)),
		"alerts of very many labels": alerts(ok, times(59, `{"labels":{"instance":"#",`+times(9_999, `"#":"v"`)+`}}`)),
		"very many annotations":      alerts(ok, times(59, `{"fingerprint":"#","annotations":{`+times(10_000, `"#":"v"`)+`}}`)),
		"a repeated member":          alerts(ok, `{`+times(59, `"annotations":{`+times(10_000, `"#":""`)+`}`)+`}`),
		"one long annotation":        alerts(ok, `{"annotations":{"summary":"`+fill(`a\n`)+`"}}`),
		"another encoding":           alerts(ok, `{"annotations":{"summary":"`+fill("\xb4\xc5")+`"}}`),
		"one long label":             alerts(ok, `{"labels":{"instance":"`+fill("\x7f")+`"}}`),
		"one long time":              alerts(refused, `{"startsAt":"`+fill("\x7f")+`"}`),
		"too many labels":            alerts(refused, `{"labels":{`+times(500_000, `"#":""`)+`}}`),
		"too many alerts":            alerts(refused, times(2_700_000, `{}`)),
		"too deep":                   alerts(refused, fill("[")),
		"too long":                   alerts(http.StatusRequestEntityTooLarge, fill(" ")+fill(" ")),
		"the most events":            {"/v1/alerts/n9e", ok, []string{"[" + times(10_000, `{"hash":"#","is_recovered":true,"tags":[`+times(50, `"t#=12345"`)+`]}`) + "]"}},
		"the most details of an event": {"/v1/alerts/events", http.StatusAccepted, []string{
			`{"event_action":"trigger","payload":{"summary":"s","source":"s","severity":"info","custom_details":{` + times(10_000, `"#":1`) + `}}}`,
		}},
		"the most people":        claim(http.StatusCreated, `"to": {"users": [`+times(card.MaxUsers, `"`+strings.Repeat("u", 58)+`#"`)+`]}`),
		"too many people":        claim(http.StatusBadRequest, `"to": {"users": [`+times(400_000, `"a"`)+`]}`),
		"a mistake in every row": claim(refused, to+`"fields": [`+times(16_000, `{"x":1}`)+`]`),
		"objects as metadata":    claim(refused, to+`"metadata": {"a": [`+times(16_000, `{"x":{}}`)+`]}`),
		"deep metadata":          claim(refused, to+`"metadata": `+strings.Repeat(`{"a":`, 9990)+`1`+strings.Repeat(`}`, 9990)),
	}
}

// watchMemory returns a function that gives by how many MiB any node's resident memory has peaked above the present.
func (o office) watchMemory() func() int {
	read := func(n *rig.Node, field string) (kiB int) {
		status := rig.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", n.Process().PID())))(o.t)
		_, rest, _ := strings.Cut(string(status), field+":")
		rig.Must(fmt.Sscan(rest, &kiB))(o.t)
		return kiB
	}
	before := map[*rig.Node]int{}
	for _, n := range o.cluster.Nodes {
		before[n] = read(n, "VmRSS")
	}
	return func() (most int) {
		for n, kiB := range before {
			most = max(most, read(n, "VmHWM")-kiB)
		}
		return most >> 10
	}
}

func TestMemory_OfOneRequest(t *testing.T) {
	shapes := costlyShapes()
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		t.Run(name, func(t *testing.T) {
			o, s := openOffice(t, staff(t, 1), fmt.Sprintf(everyFormat, rig.FreeAddress(t))), shapes[name]
			for i, body := range s.bodies {
				// Each is measured on nodes that have just started.
				for _, n := range o.cluster.Nodes[:min(i, 1)*3] {
					n.Kill()
				}
				rig.Check(t, o.cluster.Start(t.Context()))
				leader := o.leader()
				added, began := o.watchMemory(), time.Now()
				err := leader.WithKey(fmt.Sprint(i)).Call(t.Context(), http.MethodPost, s.path, body, nil)
				t.Logf("%d KiB took %v, and added %d MiB", len(body)>>10, time.Since(began).Round(time.Millisecond), added())
				if (err != nil || s.status >= 300) && rig.StatusOf(err) != s.status || added() > oneRequest {
					t.Errorf("want status %d and at most %d MiB: %.300v", s.status, oneRequest, err)
				}
			}
		})
	}
}

func TestMemory_OfManyRequestsAtOnce(t *testing.T) {
	shapes := costlyShapes()
	for _, name := range []string{"the most real alerts", "the most bare alerts", "very many annotations", "the most people", "a mistake in every row"} {
		t.Run(name, func(t *testing.T) {
			o, s := openOffice(t, staff(t, 1), fmt.Sprintf(everyFormat, rig.FreeAddress(t))), shapes[name]
			leader := o.leader()
			added := o.watchMemory()
			var senders sync.WaitGroup
			for i := range 100 {
				senders.Go(func() {
					body := strings.Replace(s.bodies[0], `{"status": `, fmt.Sprintf(`{"groupKey": "%d", "status": `, i), 1)
					err := leader.Call(t.Context(), http.MethodPost, s.path, body, nil)
					if status := rig.StatusOf(err); err != nil && status != s.status && status != http.StatusServiceUnavailable {
						t.Errorf("%.300v", err)
					}
				})
			}
			senders.Wait()
			if t.Logf("they added %d MiB", added()); added() > allRequests {
				t.Errorf("want at most %d", allRequests)
			}
		})
	}
}
