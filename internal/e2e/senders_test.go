//go:build system && long

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dibs/internal/api"
	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

const pagerDutyConfig = `
global: {pagerduty_url: "%[1]s/v1/alerts/prod"}
route: {receiver: dibs, group_by: [alertname], group_wait: 0s, group_interval: 1s, repeat_interval: 1s}
receivers:
  - name: dibs
    pagerduty_configs:
      - {url: "%[1]s/v1/alerts/prod", routing_key: "%[3]s", severity: "{{ .CommonLabels.severity }}"}
      - {url: "%[2]s/v1/alerts/prod", routing_key: "%[3]s", severity: "{{ .CommonLabels.severity }}"}
`

// teamsConfig has two teams' routes group by the same label.
const teamsConfig = `
route:
  receiver: db
  group_by: [alertname]
  group_wait: 0s
  group_interval: 1s
  repeat_interval: 1s
  routes: [{matchers: [team=web], receiver: web}]
receivers:
  - {name: db, webhook_configs: [{url: "%[1]s/v1/alerts/prod", http_config: {authorization: {credentials: "%[3]s"}}}]}
  - {name: web, webhook_configs: [{url: "%[2]s/v1/alerts/prod", http_config: {authorization: {credentials: "%[3]s"}}}]}
`

const prodSource = "[alerts.prod]\napp = \"ops\"\nto = { users = [\"u0001\"] }\n"

// openAlert waits for the one open card that shows a word.
func (o office) openAlert(word string) (id string) {
	o.t.Helper()
	rig.Eventually(o.t, func() error {
		var open view.Page[view.Detail]
		o.call(http.MethodGet, "/v1/cards?state=open", nil, &open)
		var found []string
		for _, d := range open.Items {
			if strings.Contains(fmt.Sprint(d.Title, d.Fields), word) {
				found = append(found, d.ID)
			}
		}
		if len(found) != 1 {
			return fmt.Errorf("%d open cards show %s: %+v", len(found), word, open.Items)
		}
		id = found[0]
		return nil
	})
	o.copyOf(id, "u0001")
	return id
}

func (o office) awaitResolution(id string, want card.Resolution) {
	o.t.Helper()
	if d := o.awaitState(id, card.Completed); d.Alert.Resolution != want {
		o.t.Errorf("the card ended as %+v, not %s", d.Alert, want)
	}
}

func TestAlertmanager_ThroughItsPagerDutyReceiver(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 1), prodSource+`format = "events"`)
	a, start := startAlertmanager(t, rig.FreeAddress(t), o.cluster, pagerDutyConfig), time.Now()
	a.report("DiskFull", start, start.Add(time.Hour), "severity=warning", "instance=db1")
	first := o.openAlert("DiskFull")
	o.awaitCopies(first, 1, "DiskFull", "db1")
	o.press(first, "u0001", "claim")
	o.press(first, "u0001", "done")
	a.awaitRepeats("pagerduty")
	wantSame(t, "cards after Done and repeats", o.board().TaskIDs(), first)

	// The whole group has one dedup_key, before and after this alert joins it.
	// And now it has no severity in common, so the event's is empty.
	a.report("DiskFull", start, start.Add(time.Hour), "instance=db2")
	second := o.openAlert("DiskFull")
	o.expect(o.card(second).Text, "db2")

	a.report("DiskFull", start, time.Now(), "severity=warning", "instance=db1")
	a.report("DiskFull", start, time.Now(), "instance=db2")
	o.awaitResolution(second, card.Resolved)
}

func TestAlertmanager_AnAlertThatJoinsAFinishedGroupGetsACard(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 1), prodSource)
	a, start := startAlertmanager(t, rig.FreeAddress(t), o.cluster, webhookConfig), time.Now()
	a.report("DiskFull", start, start.Add(time.Hour), "severity=warning", "instance=db1")
	first := o.openAlert("db1")
	o.press(first, "u0001", "claim")
	o.press(first, "u0001", "done")

	a.report("DiskFull", start, start.Add(time.Hour), "instance=db2")
	second := o.openAlert("db2")
	o.awaitCopies(second, 1, "严重告警", "db2")
	a.awaitRepeats("webhook")
	wantSame(t, "cards after repeats", o.board().TaskIDs(), first, second)
}

func TestAlertmanager_ASilenceMutesOneTeamAndThenRunsOut(t *testing.T) {
	t.Parallel()
	address := rig.FreeAddress(t)
	o := openOffice(t, staff(t, 1), prodSource+fmt.Sprintf("alertmanager_url = \"http://%s\"\nsilence = \"1m\"", address))
	a, start := startAlertmanager(t, address, o.cluster, teamsConfig), time.Now()
	const awkward = `path=C:\数据 "盘", {1}` // Alertmanager is asked for it in a syntax of its own.
	a.report("DiskFull", start, start.Add(time.Hour), "team=db", "instance=db1", awkward)
	a.report("DiskFull", start, start.Add(time.Hour), "team=web", "instance=web1")
	a.report("SlowQueries", start, start.Add(time.Hour), "team=db", "instance=db2", awkward)
	lasting, other, passing := o.openAlert("db1"), o.openAlert("web1"), o.openAlert("db2")
	o.press(lasting, "u0001", "act", "已静默")
	o.press(passing, "u0001", "act", "已静默")
	o.awaitQueue("alerts:prod", "empty", func(d view.Destination) bool { return d.Waiting+d.Dead == 0 })
	wantSame(t, "silenced", a.silenced("instance"), "db1", "db2")

	// Alertmanager tells nobody of this, since the alert is silenced.
	a.report("SlowQueries", start, time.Now(), "team=db", "instance=db2", awkward)
	rig.Check(t, rig.Poll(t.Context(), time.Minute+rig.Patience, func() error {
		if muted := a.silenced("instance"); len(muted) > 0 {
			return fmt.Errorf("%v are still silenced", muted)
		}
		return nil
	}))
	o.awaitResolution(passing, card.Resolved)
	o.awaitResolution(lasting, card.Superseded)
	o.openAlert("db1")
	wantSame(t, "the other team's card", []string{o.openAlert("web1")}, other)
}

// startNginx runs the sample with nothing changed but its addresses, and returns a client of its API.
func startNginx(t *testing.T, cluster *rig.Cluster) rig.Client {
	dir, address := t.TempDir(), rig.FreeAddress(t)
	changes := []string{"listen 80;", "listen " + rig.FreeAddress(t) + ";", "listen 8080;", "listen " + address + ";"}
	for i, n := range cluster.Nodes {
		changes = append(changes, fmt.Sprintf("10.0.0.%d:8470", i+1), n.CallbackAddress, fmt.Sprintf("10.0.0.%d:8471", i+1), n.APIAddress)
	}
	sample := strings.NewReplacer(changes...).Replace(string(rig.Must(os.ReadFile("../../deploy/nginx.conf"))(t)))
	if strings.Contains(sample, "10.0.0.") || strings.Count(sample, "    listen ") != strings.Count(sample, "listen 127.0.0.1:") {
		t.Fatalf("an address is not on loopback:\n%s", sample)
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		sample += fmt.Sprintf("%s_temp_path %s;\n", kind, filepath.Join(dir, kind))
	}
	config := filepath.Join(dir, "nginx.conf")
	// As root, its workers would be another user, who cannot enter the folder.
	rig.Check(t, os.WriteFile(config, fmt.Appendf(nil, "daemon off; master_process off; user root; pid %s/pid; events {} http { access_log off;\n%s}", dir, sample), 0o600))
	cmd := exec.Command("/usr/sbin/nginx", "-e", "stderr", "-c", config)
	cmd.Env, cmd.Stderr = rig.CleanEnv(), t.Output()
	t.Cleanup(rig.Must(rig.Spawn(cmd))(t).Kill)
	proxy := rig.Client{URL: "http://" + address, Token: cluster.Token, HTTP: &http.Client{}}
	rig.Eventually(t, func() error { return proxy.Call(t.Context(), http.MethodGet, "/readyz", nil, nil) })
	return proxy
}

func TestNginx_PassesALargeReportOn(t *testing.T) {
	o := openOffice(t, staff(t, 1), prodSource)
	proxy := startNginx(t, o.cluster)
	report := func(bytes int) string {
		one := `{"labels": {"alertname": "Down", "instance": "db#"}, "annotations": {"description": "` + strings.Repeat("x", 900) + `"}}`
		return `{"status": "firing", "alerts": [` + times(bytes/len(one)+1, one) + `]}`
	}
	receipt := rig.Must(rig.Post[view.AlertReceipt](t.Context(), proxy, "/v1/alerts/prod", report(7<<20)))(t)
	o.awaitCopies(receipt.CardID, 1, "Down")
	err := proxy.Call(t.Context(), http.MethodPost, "/v1/alerts/prod", report(api.MaxAlertBody), nil)
	if rig.StatusOf(err) != http.StatusRequestEntityTooLarge || !strings.Contains(err.Error(), "8 MiB") {
		t.Errorf("a report over the limit got %v", err)
	}
}
