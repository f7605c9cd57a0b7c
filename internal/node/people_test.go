package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dibs/internal/config"
	"dibs/internal/wecomsim"
)

// wantEverywhere checks the doctor of each node and then its metrics.
func wantEverywhere(t *testing.T, nodes []*testNode, finding string, metrics ...string) (report string) {
	t.Helper()
	for _, n := range nodes {
		report = describe(t, n.Doctor(t.Context()))
		wantText(t, report, finding)
		_, scraped := n.call("", "/metrics", "")
		wantText(t, scraped, metrics...)
	}
	return report
}

func TestNode_EveryNodeSaysHowTheDirectoryStands(t *testing.T) {
	nodes := newNodes(t, 3)
	sim, app := addApp(t, nodes)
	startAll(nodes...)
	const kept = "; the last good one stays in use: 20 people in 1 departments"
	for _, tc := range []struct {
		fault   wecomsim.DirectoryFault
		finding string
		ok      int
	}{
		{wecomsim.DirectoryFault{}, "ok [] directory:ops: 20 people in 1 departments", 1},
		{wecomsim.DirectoryFault{Errcode: 48009}, "warn [] directory:ops: WeCom refuses to give the directory: agent/get: WeCom error 48009", 0},
		{wecomsim.DirectoryFault{Errcode: 60011, After: 2}, "warn [] directory:ops: the directory could not be read to its end", 0},
		{wecomsim.DirectoryFault{Empty: true}, "warn [] directory:ops: the directory came back empty", 0},
		{wecomsim.DirectoryFault{Cycle: true}, "warn [] directory:ops: WeCom lists department 1 as lying below itself", 1},
	} {
		sim.SetDirectoryFault(tc.fault)
		nodes[1].call(nodes[1].adminToken(), "/v1/directory/ops/sync", "{}")
		report := wantEverywhere(t, nodes, tc.finding, `dibs_directory_people{app="ops"} 20`, `dibs_directory_age_seconds{app="ops"}`,
			fmt.Sprintf(`dibs_directory_last_reading_successful{app="ops"} %d`, tc.ok))
		if strings.Contains(report, "fail [") || strings.Contains(report, kept) != (tc.ok == 0) {
			t.Errorf("with %+v:\n%s", tc.fault, report)
		}
	}

	app.WarnInactive(t.Context(), time.Date(2099, 1, 2, 0, 0, 0, 0, time.UTC))
	wantEverywhere(t, nodes, "warn [] app:ops: WeCom will disable the app at 2099-01-02 08:00:00", `dibs_app_disable_pending{app="ops"} 1`)
	app.CloseInactive(t.Context())
	wantEverywhere(t, nodes, "fail [] app:ops: WeCom has disabled the app", `dibs_app_disable_pending{app="ops"} 0`, `dibs_app_disabled{app="ops"} 1`)
	app.Reopen(t.Context(), "u0001")
	if report := wantEverywhere(t, nodes, "ok [n1] app:ops", `dibs_app_disabled{app="ops"} 0`); strings.Contains(report, "disable") {
		t.Errorf("once it is enabled:\n%s", report)
	}
}

func TestFindings_SettingsThatWaitForTheFormat(t *testing.T) {
	cfg := &config.Config{Apps: map[string]config.App{"hr": {DailyLimit: 9}, "ops": {Directory: true, PageURL: "https://x.example"}}}
	var before, after findings
	before.checkWaitingSettings(cfg, 1)
	wantText(t, describe(t, before), "warn [] format: these settings do nothing at format 1: apps.hr.daily_limit, apps.ops.directory, apps.ops.page_url =>")
	if after.checkWaitingSettings(cfg, 2); len(after) > 0 {
		t.Errorf("after the raise: %v", after)
	}
}
