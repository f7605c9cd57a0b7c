package upgrade

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestDirectory_WaitsForTheRaise(t *testing.T) {
	t.Parallel()
	s := prepare(t, 3)
	first, second, old := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	first.Binary, second.Binary = s.current, s.current
	s.startAll()
	s.Company.CallBack(first)
	if reply := s.Company.App.WarnInactive(t.Context(), time.Now().Add(72*time.Hour)); reply.Status != http.StatusOK {
		t.Fatalf("%+v", reply)
	}
	s.wantText(s.on(second, 0, "status"), "WeCom will disable the app at")
	s.wantText(second.Run(t.Context(), "doctor").Stdout, "these settings do nothing at format 1: apps.ops.directory")
	for _, route := range []string{"GET /v1/directory/ops/people", "POST /v1/directory/ops/sync"} {
		method, path, _ := strings.Cut(route, " ")
		if err := second.Call(t.Context(), method, path, nil, nil); rig.StatusOf(err) != http.StatusConflict || !strings.Contains(err.Error(), "raise-format") {
			t.Errorf("%s: %v", route, err)
		}
	}
	s.install(old, s.current)
	if calls := s.Company.Sim.Count(wecomsim.GetAgent); calls != 0 {
		t.Errorf("%d readings began at format 1", calls)
	}

	s.on(first, 0, "member", "raise-format")
	rig.Eventually(t, func() error {
		page, err := rig.Get[view.Page[view.DirectoryPerson]](t.Context(), old.Client, "/v1/directory/ops/people?q=u0900")
		if err == nil && len(page.Items) != 1 {
			return fmt.Errorf("found %v", page.Items)
		}
		return err
	})
}
