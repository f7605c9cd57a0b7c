package updater

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/alert"
	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
)

// monitor posts Alertmanager's reports on one group, to 张三 and 李四.
type monitor struct {
	*fixture
	source *alert.Source
}

func (f *fixture) monitor(settings alert.Settings) monitor {
	settings.Channel, settings.To, settings.Silence = ops, named("zhangsan", "lisi"), time.Hour
	source, err := alert.NewSource("prod", settings, face.Painter{}, slog.New(slog.DiscardHandler))
	f.must(err)
	return monitor{f, source}
}

// report takes each alert as "instance severity", followed by " resolved" if it is.
func (m monitor) report(alerts ...string) (id card.ID) {
	m.t.Helper()
	for i, a := range alerts {
		parts := append(strings.Fields(a), "firing")
		alerts[i] = fmt.Sprintf(`{"fingerprint": %[1]q, "labels": {"alertname": "Disk", "instance": %[1]q, "severity": %q}, "status": %q,
			"startsAt": "2000-01-01T00:00:00Z"}`, parts[0], parts[1], parts[2])
	}
	groups, err := m.source.Read([]byte(`{"alerts": [`+strings.Join(alerts, ",")+`]}`), "")
	m.must(err)
	command, err := groups[0].Command("")
	m.must(err)
	if reply := presstest.Do(m.Rig, command); reply.Card != nil {
		id = reply.Card.Card.ID
	}
	synctest.Wait()
	return id
}

func (m monitor) wantNew(than card.ID, names, lacks string) {
	m.t.Helper()
	latest := m.latest("lisi")
	if strings.HasPrefix(latest.TaskID, than.String()) || !strings.Contains(latest.Text(), names) || strings.Contains(latest.Text(), lacks) {
		m.t.Fatalf("the latest card is not a new one for %s alone:\n%s", names, latest.Text())
	}
}

// alertmanager takes silences, and lists the given alerts.
func (m monitor) alertmanager(alerts string) {
	m.answer(func(c call, w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, map[string]string{"/api/v2/silences": "[]", "/api/v2/alerts": alerts}[c.path])
	})
}

func TestAlerts_OneThatJoinsAFinishedGroupGetsANewCard(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{})
		first := m.report("db1 warning")
		f.press(first, "zhangsan", "claim")
		f.press(first, "zhangsan", "done")
		if m.report("db1 warning") != first {
			f.t.Fatal("a repeat made a card")
		}
		m.report("db1 warning", "db2 critical")
		m.wantNew(first, "db2", "db1")
	})
}

func TestAlerts_DoneCoversOnlyWhatItsCopyShowed(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{})
		id := m.report("db1 warning")
		f.press(id, "zhangsan", "claim")
		pass(time.Minute) // The redraw takes the one code that an edit could use.
		if m.report("db1 warning", "db2 warning") != id || f.SimApp.Sent() != 1 {
			f.t.Fatal("an alert that is no worse made a message")
		}
		f.press(id, "zhangsan", "done")
		m.wantNew(id, "db2", "db1")
	})
}

func TestAlerts_AWorseOneIsSentAgainThoughTheCardIsHeld(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{})
		id := m.report("db1 警告")
		f.press(id, "zhangsan", "claim")
		m.report("db1 警告", "db2 P0")
		f.wantText(f.latest("lisi").Text(), "db2", "张三")
		if f.pressLatest("zhangsan", "done_1_r1"); f.state(id) != card.Completed || f.SimApp.Sent() != 2 {
			f.t.Errorf("%s, after %d messages", f.state(id), f.SimApp.Sent())
		}
	})
}

func TestAlerts_OnlyACopyWithinSecondsOfItsResolvedIsLate(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{})
		first := m.report("db1 warning")
		m.report("db1 warning resolved")
		if pass(card.LateCopyTime - time.Second); !m.report("db1 warning").IsZero() {
			f.t.Fatal("a late copy made a card")
		}
		pass(time.Second)
		m.report("db1 warning")
		m.wantNew(first, "db1", "db2")
	})
}

func TestAlerts_RepeatAfterDoneIfTheyStillFire(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{RepeatAfter: time.Hour})
		id := m.report("db1 warning", "db2 warning")
		f.press(id, "zhangsan", "claim")
		f.press(id, "zhangsan", "done")
		m.report("db1 warning resolved", "db2 warning")
		if pass(time.Hour - time.Second); f.SimApp.Sent() != 1 {
			f.t.Fatal("it came early")
		}
		pass(time.Second)
		m.wantNew(id, "db2", "db1")
	})
}

func TestSilence_ThatRunsOutEndsTheCardOrSendsANewOne(t *testing.T) {
	for list, want := range map[string]card.Resolution{`[]`: card.Resolved, `[{"fingerprint": "db2"}]`: card.Superseded, `no list`: card.Superseded} {
		run(t, func(f *fixture) {
			m := f.monitor(alert.Settings{})
			m.alertmanager(list)
			id := m.report("db1 warning", "db2 warning")
			f.press(id, "zhangsan", "act")
			f.wantText(f.heard("")[1].body, `"Disk"`, `"warning"`)
			if pass(time.Hour + time.Minute); f.Detail(id).Card.Resolution != want || (f.SimApp.Sent() == 2) != (want == card.Superseded) {
				f.t.Fatalf("given %s: %d messages, and %+v", list, f.SimApp.Sent(), f.Detail(id).Card.Status)
			}
			if strings.Contains(list, "db2") {
				m.wantNew(id, "db2", "db1")
			}
		})
	}
}

func TestSilence_MatchesOnlyWhatItsCopyShowed(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{})
		m.alertmanager("[]")
		id := m.report("db1 warning")
		m.report("db1 warning", "db2 warning")
		f.press(id, "zhangsan", "act")
		f.wantText(f.heard("")[1].body, `"db1"`)
		m.wantNew(id, "db2", "db1")
	})
}

func TestSilence_ThatFailsIsSaidToHaveFailed(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{})
		f.answer(says(http.StatusInternalServerError, ""))
		f.Sim.FailNext(wecomsim.Send, wecomsim.Fault{DelayAfter: 2 * time.Second}) // The press overtakes word of the send.
		id := m.report("db1 warning")
		f.press(id, "zhangsan", "act")
		pass(time.Minute)
		told := f.latest("zhangsan")
		for _, shown := range []string{told.Text(), f.SimApp.Copies(id.String())["zhangsan"].Text(), f.latest("lisi").Text(), f.pressLatest("lisi", "claim")} {
			if !strings.Contains(shown, "未被静默") || strings.Contains(shown, "已静默") || told.TaskID == id.String() {
				f.t.Errorf("the presser's latest message is %s, and a card shows\n%s", told.TaskID, shown)
			}
		}
	})
}

func TestSilence_ThatIsMadeIsShownAtOnce(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{})
		m.alertmanager("[]")
		f.press(m.report("db1 warning"), "zhangsan", "act")
		if pass(time.Second); !strings.Contains(f.latest("lisi").Text(), "已静默") {
			f.t.Errorf("the card shows\n%s", f.latest("lisi").Text())
		}
	})
}

func TestAlerts_KeepTheCardThatTheyHadAtFormat1(t *testing.T) {
	run(t, func(f *fixture) {
		m := f.monitor(alert.Settings{})
		groups, err := m.source.Read([]byte(`{"alerts": [{"fingerprint": "db1", "status": "firing", "startsAt": "2000-01-01T00:00:00Z"}]}`), "")
		f.must(err)
		old, err := groups[0].CommandAtFormat1("", time.Now())
		f.must(err)
		id := presstest.Do(f.Rig, old).Card.Card.ID
		if m.report("db1 info") != id || m.report("db1 info resolved") != id || f.state(id) != card.Completed {
			f.t.Errorf("%+v", f.Detail(id).Card.Status)
		}
	})
}
