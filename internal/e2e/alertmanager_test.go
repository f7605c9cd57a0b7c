//go:build system

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// webhookConfig posts each group to two nodes, as a pair of Alertmanagers
// would, and repeats itself all the time.
const webhookConfig = `
route: {receiver: dibs, group_by: [alertname], group_wait: 0s, group_interval: 1s, repeat_interval: 1s}
receivers:
  - name: dibs
    webhook_configs:
      - {url: "%[1]s/v1/alerts/prod", http_config: {authorization: {credentials: "%[3]s"}}}
      - {url: "%[2]s/v1/alerts/prod", http_config: {authorization: {credentials: "%[3]s"}}}
`

// alertmanager is the real program, from Debian's package.
type alertmanager struct {
	t *testing.T
	rig.Client
}

// startAlertmanager fills in settings with two nodes' addresses and the token.
func startAlertmanager(t *testing.T, address string, cluster *rig.Cluster, settings string) alertmanager {
	dir := t.TempDir()
	config := filepath.Join(dir, "alertmanager.yml")
	rig.Check(t, os.WriteFile(config, fmt.Appendf(nil, settings, cluster.Nodes[0].URL, cluster.Nodes[1].URL, cluster.Token), 0o600))
	cmd := exec.Command("prometheus-alertmanager", "--config.file="+config, "--storage.path="+dir,
		"--web.listen-address="+address, "--web.external-url=http://"+address, "--cluster.listen-address=")
	cmd.Env, cmd.Stderr = rig.CleanEnv(), t.Output()
	t.Cleanup(rig.Must(rig.Spawn(cmd))(t).Kill)
	a := alertmanager{t, rig.Client{URL: "http://" + address, HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}}
	rig.Eventually(t, func() error { return a.Call(t.Context(), http.MethodGet, "/-/ready", nil, nil) })
	return a
}

// report tells of an alert as Prometheus would. One that ends now is resolved.
// Each of more is a label, as name=value.
func (a alertmanager) report(name string, starts, ends time.Time, more ...string) {
	a.t.Helper()
	labels := map[string]string{"alertname": name, "severity": "critical", "instance": "db-1:9100"}
	for _, label := range more {
		name, value, _ := strings.Cut(label, "=")
		labels[name] = value
	}
	rig.Check(a.t, a.Call(a.t.Context(), http.MethodPost, "/api/v2/alerts", fmt.Sprintf(
		`[{"labels": %s, "annotations": {"summary": "磁盘已用 95%%"}, "startsAt": %q, "endsAt": %q}]`,
		rig.Must(json.Marshal(labels))(a.t), starts.Format(time.RFC3339Nano), ends.Format(time.RFC3339Nano)), nil))
}

type silence struct {
	CreatedBy, Comment string
	StartsAt, EndsAt   time.Time
}

func (a alertmanager) silences() []silence {
	a.t.Helper()
	return rig.Must(rig.Get[[]silence](a.t.Context(), a.Client, "/api/v2/silences"))(a.t)
}

// silenced lists one label of the alerts that a silence matches, in order.
func (a alertmanager) silenced(label string) []string {
	a.t.Helper()
	type alert struct{ Labels map[string]string }
	found := rig.Must(rig.Get[[]alert](a.t.Context(), a.Client, "/api/v2/alerts?active=false"))(a.t)
	return slices.Sorted(slices.Values(view.Map(found, func(a alert) string { return a.Labels[label] })))
}

// awaitRepeats waits until Alertmanager has posted to dibs a few more times.
func (a alertmanager) awaitRepeats(integration string) {
	a.t.Helper()
	posted := func() (n int) {
		var metrics string
		rig.Check(a.t, a.Call(a.t.Context(), http.MethodGet, "/metrics", nil, &metrics))
		_, count, _ := strings.Cut(metrics, `alertmanager_notification_requests_total{integration="`+integration+`"}`)
		rig.Must(fmt.Sscan(count, &n))(a.t)
		return n
	}
	goal := posted() + 6
	rig.Eventually(a.t, func() error {
		if n := posted(); n < goal {
			return fmt.Errorf("%d posts, not yet %d", n, goal)
		}
		return nil
	})
}

func TestAlertmanager_AcknowledgeSilenceAndResolve(t *testing.T) {
	t.Parallel()
	for channel, audience := range map[card.DestinationKind]string{
		card.App: fmt.Sprintf("app = %q\nto = { users = [\"u0001\", \"u0002\", \"u0003\"] }", rig.AppName),
		card.Bot: fmt.Sprintf("bot = %q\nto = { chat = %q }", rig.BotName, rig.ChatID),
	} {
		t.Run(string(channel), func(t *testing.T) {
			t.Parallel()
			address := rig.FreeAddress(t)
			o := openOffice(t, staff(t, 3), fmt.Sprintf("[alerts.prod]\nalertmanager_url = \"http://%s\"\n%s", address, audience))
			o.channel = channel
			a, start := startAlertmanager(t, address, o.cluster, webhookConfig), time.Now()
			a.report("DiskFull", start, start.Add(time.Hour))
			a.report("SlowQueries", start, start.Add(time.Hour))
			disk, slow := o.find("DiskFull"), o.find("SlowQueries")
			o.awaitCopies(disk, len(o.Users), "严重告警", "磁盘已用 95%", "db-1:9100")

			o.press(disk, "u0001", "claim", "0001 认领")
			o.awaitCopies(disk, len(o.Users), "0001 认领")
			a.awaitRepeats("webhook")
			wantSame(t, "who has the alert after repeats", o.card(disk).Winners, "u0001")
			wantSame(t, "silences after an acknowledgement", a.silences())

			mute := o.prepare(disk, "u0002", "act")
			o.expect(o.deliver(mute), "已静默")
			o.expect(o.deliver(mute.WithFreshCode()), "已静默")
			o.awaitQueue("alerts:prod", "empty", func(d view.Destination) bool { return d.Waiting+d.Dead == 0 })
			made := a.silences()
			if len(made) != 1 || made[0].CreatedBy != "u0002" || !strings.Contains(made[0].Comment, disk) ||
				made[0].EndsAt.Sub(made[0].StartsAt).Round(time.Hour) != 2*time.Hour {
				t.Errorf("the silences are %+v", made)
			}
			wantSame(t, "silenced", a.silenced("alertname"), "DiskFull")

			o.copyOf(slow, "u0003")
			a.report("SlowQueries", start, time.Now())
			if d := o.awaitState(slow, card.Completed); d.Alert.Resolution != card.Resolved {
				t.Errorf("the card ended as %+v", d.Alert)
			}
			if channel == card.Bot {
				o.awaitNote(slow, "u0003", "已恢复")
			} else {
				o.awaitCopies(slow, len(o.Users), "已恢复")
			}
			cards := slices.DeleteFunc(o.board().TaskIDs(), func(task string) bool { return strings.HasPrefix(task, slow+"-") })
			if len(cards) != 2 {
				t.Errorf("two alerts made the cards %v", cards)
			}
		})
	}
}
