package cli

import (
	"strings"
	"testing"
	"time"

	"dibs/internal/api/apitest"
	"dibs/internal/transcript"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestDirectory_SyncAndSearch(t *testing.T) {
	s := newShell(t, apitest.Config{Sections: "[clients.one]\ntoken = \"token-of-one\"\nrole = \"admin\"\napps = [\"ops\"]\n"})
	s.Sim.PutDepartments(wecomsim.Department{ID: 7, Name: "运维"})
	s.Sim.AddUsers(wecomsim.User{ID: "ann", Name: "张安", Departments: []int{7}, Tags: []int{3}, Leader: "lisi"})
	s.App.SetRange(wecomsim.Range{Departments: []int{1}, Tags: []int{3}})
	s.start("directory sync").exits(exitUsage, `["hr" "ops"]`)
	s.start("directory sync ops").exits(exitOK, "Active people: 24. Departments: 2. Tags: 1.")
	s.start("directory search ops 张").exits(exitOK, "ann 张安 true lisi 运维 (7)", "zhangsan 张三 true 公司 (1)")
	s.start("directory search --app ops --departments 运").exits(exitOK, "7 运维 1")
	s.start("directory search ops --tags").exits(exitOK, "3 标签3 1")

	s.vars["DIBS_TOKEN"] = "token-of-one"
	if all := jsonValues[view.DirectoryPerson](t, s.start("directory search --json").exits(exitOK)); len(all) != 24 {
		t.Errorf("listed %d people", len(all))
	}
	s.start("directory search 安").exits(exitOK, "ann 张安")
	s.start("card "+s.Create(`"rule": "poll", "to": {"departments": [7]}`)).exits(exitOK, "People 0 answered, 1 pending")
	s.Sim.SetDirectoryFault(wecomsim.DirectoryFault{Errcode: 48009})
	s.start("directory sync").exits(exitCode(&apiError{Status: 409}), "48009")
	s.App.WarnInactive(t.Context(), time.Date(2099, 1, 2, 0, 0, 0, 0, time.UTC))
	s.start("status").exits(exitOK, "ago 24 2 WeCom will disable the app at 2099-01-02 08:00:00", "48009")
}

func TestDirectory_ProgressIsDrawn(t *testing.T) {
	s := newShell(t, apitest.Config{})
	s.start("directory sync ops").exits(exitOK)
	s.Sim.PutDepartments(wecomsim.Department{ID: 7}, wecomsim.Department{ID: 8})
	s.Sim.FailNext(wecomsim.ListUsers, wecomsim.Fault{DelayBefore: 40 * time.Second})
	sync := s.start("directory sync ops")
	c, err := (&env{getenv: func(name string) string { return s.vars[name] }}).client()
	if err != nil {
		t.Fatal(err)
	}
	var terminal transcript.Buffer
	defer showReading(t.Context(), *c, "ops", &terminal)()
	apitest.Eventually(t, "two calls of three are shown", func() bool { return strings.Contains(terminal.String(), "(2/4)") })
	sync.interrupt()
	apitest.Eventually(t, "the command ends", func() bool { return len(sync.code) > 0 })
}
