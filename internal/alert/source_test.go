package alert

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/store"
)

var shanghai = time.FixedZone("Asia/Shanghai", 8*3600)

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func tryNew(settings Settings, language face.Language) (*Source, error) {
	if settings.Channel == "" {
		settings.Channel = "app:ops"
	}
	if settings.To.Empty() {
		settings.To.Users = []string{"lisi"}
	}
	return NewSource("prod", settings, face.Painter{Language: language, Zone: shanghai}, slog.New(slog.DiscardHandler))
}

func newSource(t testing.TB, settings Settings) *Source {
	t.Helper()
	s, err := tryNew(settings, face.Chinese)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// read gives the command of format 1, which has a whole card. It leaves out the
// one part that is random, the card's id.
func read(t *testing.T, s *Source, body string) store.ReportSeries {
	t.Helper()
	groups, err := s.Read([]byte(body), "spare")
	if err != nil {
		t.Fatal(err)
	}
	command, err := groups[0].CommandAtFormat1("", time.Now())
	if err != nil {
		t.Fatal(err)
	}
	if command.Create != nil {
		command.Create.ID = card.ID{}
	}
	return command
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// group is a firing report of n alerts, with more members at its top.
func group(n int, members string) string {
	alerts := make([]string, n)
	for i := range alerts {
		alerts[i] = fmt.Sprintf(`{"labels": {"alertname": "Down", "pod": "web-%d"}}`, i+1)
	}
	return `{` + members + `"status": "firing", "alerts": [` + strings.Join(alerts, ",") + `]}`
}

func TestRead_Alertmanager(t *testing.T) {
	s, body := newSource(t, Settings{Silence: time.Hour}), sample(t, "alertmanager")
	command := read(t, s, body)
	same(t, "card", command.Create.Spec, card.Spec{
		Channel: "app:ops", Rule: card.RuleClaim, Hold: true, Title: "DiskFull", Ref: "DiskFull", Text: "磁盘快满了",
		Fields: []card.Field{{Name: "开始", Value: "2026-01-02 13:00"}, {Name: "实例", Value: "db2:9100"}, {Name: "实例", Value: "db1:9100"}},
		Link:   "http://prometheus.example:9090/graph?g0.expr=disk&g0.tab=2", Alert: &card.Alert{Severity: "critical"},
		Action: &card.Action{Destination: "alerts:prod", Payload: []byte(`{"alertname":"DiskFull","cluster":"sh","team":"db"}`), Lasts: time.Hour},
	})
	if len(command.Live) != 2 || len(command.Gone) != 1 || command.Over {
		t.Errorf("two fire and one has ended, but: %+v", command)
	}
	same(t, "as Windows saves it", read(t, s, "\ufeff"+strings.ReplaceAll(body, "\n", "\r\n")), command)
	same(t, "in another zone", read(t, s, strings.Replace(body, "05:00:00.678Z", "13:00:00.678+08:00", 1)), command)
	same(t, "from another peer", read(t, s, strings.Replace(body, "am1", "am2", 1)), command)
}

func TestRead_Grafana(t *testing.T) {
	same(t, "card", read(t, newSource(t, Settings{}), sample(t, "grafana")).Create.Spec, card.Spec{
		Channel: "app:ops", Rule: card.RuleClaim, Hold: true, Title: "下单变慢", Ref: "下单变慢", Text: "p99 超过 2 秒",
		Fields: []card.Field{{Name: "开始", Value: "2026-01-02 13:00"}, {Name: "实例", Value: "zone=sh"}},
		Link:   "https://grafana.example/d/shop?viewPanel=2", Alert: &card.Alert{},
	})
}

func TestRead_TellsGroupsAndEpisodesApart(t *testing.T) {
	s, body := newSource(t, Settings{}), sample(t, "grafana")
	first := read(t, s, body)
	for old, changed := range map[string]string{`"dibs"`: `"another"`, `"orgId": 1`: `"orgId": 2`, `"{}:`: `"{}/{}:`} {
		if read(t, s, strings.Replace(body, old, changed, 1)).Series == first.Series {
			t.Errorf("%s is the same group as %s", changed, old)
		}
	}
	later := read(t, s, strings.Replace(body, "13:00:00", "13:00:01", 1))
	if later.Series != first.Series || later.Live[0] == first.Live[0] || later.Newest <= first.Newest {
		t.Errorf("a later start must be another episode of the group: %+v, %+v", first, later)
	}
	ended := strings.ReplaceAll(body, `"firing"`, `"resolved"`)
	same(t, "the end", read(t, s, ended), store.ReportSeries{Series: first.Series, Gone: first.Live, Over: true, Newest: first.Newest})

	// What was cut off may still fire, unless the sender says that it does not.
	truncated := strings.Replace(ended, `"truncatedAlerts": 0`, `"truncatedAlerts": 5`, 1)
	same(t, "over, though truncated", read(t, s, truncated).Over, false)
	same(t, "over, as the sender says", read(t, s, `{"notification_reason": "all alerts resolved",`+truncated[1:]).Over, true)
}

func TestRead_ShowsTheFirstInstancesAndCountsTheRest(t *testing.T) {
	s, err := tryNew(Settings{}, face.English)
	if err != nil {
		t.Fatal(err)
	}
	for body, want := range map[string]string{
		group(1, ""):                         "[{Where web-1}]",
		group(3, ""):                         "[{Where web-1} {Where web-2} {Where web-3}]",
		group(1, `"truncatedAlerts": 9,`):    "[{Where web-1} {More 9 more}]",
		group(5000, `"truncatedAlerts": 3,`): "[{Where web-1} {Where web-2} {Where web-3} {More 5000 more}]",
		`{"alerts": [{"status": "firing"}]}`: "[]",
	} {
		command := read(t, s, body)
		same(t, "rows", fmt.Sprint(command.Create.Spec.Fields), want)
		if len(command.Live) > card.MaxMarks {
			t.Errorf("%d marks", len(command.Live))
		}
	}
}

func TestRead_ShowsTheWorstSeverity(t *testing.T) {
	s, rising := newSource(t, Settings{}), []string{"", "提示", "warn", "P1", "严重"}
	const alert = `{"status": "firing", "labels": {"severity": %q}}`
	for i, worse := range rising[1:] {
		body := fmt.Sprintf(`{"alerts": [`+alert+`, `+alert+`]}`, rising[i], worse)
		same(t, body, read(t, s, body).Create.Spec.Alert.Severity, worse)
	}
}

func TestRead_OffersNoSilenceThatWouldMatchEverything(t *testing.T) {
	s := newSource(t, Settings{Silence: time.Hour})
	for _, labels := range []string{`null`, `{}`, `{"cluster": ""}`} {
		body := `{"status": "firing", "alerts": [{"labels": ` + labels + `}, {"labels": {"pod": "web"}}]}`
		same(t, labels, read(t, s, body).Create.Spec.Action, nil)
	}
}

func TestRead_LosesNoAlertForItsContent(t *testing.T) {
	long := strings.Repeat("长", 5000)
	spec := read(t, newSource(t, Settings{}), fmt.Sprintf(`{"externalURL": "http://am:9093", "alerts": [{"status": "firing",
		"labels": {"alertname": "a\nb%[1]s", "instance": %[1]q}, "annotations": {"summary": %[1]q},
		"panelURL": "javascript:alert(1)", "generatorURL": "http://prometheus/?q=%[1]s"}]}`, long)).Create.Spec
	same(t, "title", spec.Title, "a b"+strings.Repeat("长", 83)+"…")
	same(t, "text", spec.Text, strings.Repeat("长", 1364)+"…")
	same(t, "link", spec.Link, "http://am:9093")
}

func TestRead_NamesWhatIsWrong(t *testing.T) {
	s := newSource(t, Settings{})
	for body, field := range map[string]string{
		`text`: "", `[]`: "", `null`: "alerts", `{"alerts": []}`: "alerts", `{"alerts": {}}`: "alerts",
		`{"alerts": [{}]}`:                       "alerts[0].status",
		`{"alerts": [{"labels": {"port": 80}}]}`: "alerts.labels",
		`{"alerts": [{"startsAt": "today"}]}`:    "",
		group(1, `"truncatedAlerts": -1,`):       "truncatedAlerts",
	} {
		_, err := s.Read([]byte(body), "")
		if wrong, ok := errors.AsType[*card.FieldError](err); !ok || wrong.Field != field {
			t.Errorf("%s: got %v, want an error about %q", body, err, field)
		}
	}
}

func TestTemplates_SeeTheReport(t *testing.T) {
	const builtIn = "磁盘快满了"
	for text, want := range map[string]string{
		`{{ .Status | toUpper }} {{ len .Alerts.Firing }}/{{ len .Alerts }} {{ .GroupLabels.cluster }}{{ .GroupLabels.none }}`: "FIRING 2/3 sh",
		`{{ range .Alerts }}{{ local .StartsAt }}~{{ local .EndsAt }};{{ end }}`:                                               "2026-01-02 12:00~2026-01-02 12:30;2026-01-02 13:00~;2026-01-02 13:05~;",
		`{{ (index .Alerts 2).StartsAt.Format "15:04" }}`:                                                                      "13:05",
		`{{ range .Alerts.Resolved }}{{ .Labels.instance }} {{ .Annotations.description }}{{ end }}`:                           "db3:9100 90% 已用",
		`{{ range .GroupLabels.SortedPairs }}{{ .Name }}={{ .Value }} {{ end }}`:                                               "alertname=DiskFull cluster=sh",
		`{{ .CommonLabels.Values | join "<&>" | toLower }}`:                                                                    "diskfull<&>sh<&>db",
		`{{ range 1000000000 }}x{{ end }}`:                                                                                     strings.Repeat("x", card.MaxText-3) + "…",
		`half {{ index .Alerts 9 }}`:                                                                                           builtIn,
		` {{ .Message }} `:                                                                                                     builtIn,
	} {
		same(t, text, read(t, newSource(t, Settings{Text: text}), sample(t, "alertmanager")).Create.Spec.Text, want)
	}
	spec := read(t, newSource(t, Settings{Title: "{{ .Title }}"}), sample(t, "grafana")).Create.Spec
	same(t, "title and ref", []string{spec.Title, spec.Ref}, []string{"[FIRING:1] 下单变慢 商城 (sh)", "下单变慢"})
}

func TestTemplates_AreRefusedBeforeAnIncident(t *testing.T) {
	for text, cause := range map[string]string{
		`{{ .Status`: "unclosed action", `{{ humanize .Status }}`: "humanize", `{{ .Lables.x }}`: "Lables",
		`{{ range .Alerts.Firing }}{{ .Summary }}{{ end }}`: "Summary",
	} {
		if _, err := tryNew(Settings{Title: text}, face.Chinese); err == nil || !strings.HasPrefix(err.Error(), "alerts.prod.title: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error about %s", text, err, cause)
		}
	}
}

// FuzzRead holds that a report which is understood always gives a card that
// can be stored, and the same one on every node.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		sample(f, "alertmanager"), sample(f, "grafana"), nightingaleBody, eventBody, group(5, `"groupLabels": {"alertname": " \u0000 "},`), `{"alerts": [null], "status": "resolved"}`,
		`{"alerts": [{"status": "firing", "startsAt": "9999-12-31T23:59:59-23:59", "labels": {"severity": "\ud800", "pod": "` + "\xff" + `"}}]}`,
	} {
		f.Add(seed)
	}
	sources := []*Source{
		newSource(f, Settings{Silence: time.Hour}), newSource(f, Settings{Format: Nightingale}), newSource(f, Settings{Format: Events}),
		newSource(f, Settings{Title: "{{ .Title }}", Text: `{{ range .Alerts }}{{ slice .Labels.pod 0 1 }}{{ local .EndsAt }}{{ end }}`}),
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, s := range sources {
			groups, err := s.Read([]byte(body), "")
			if err != nil {
				if _, ok := errors.AsType[*card.FieldError](err); !ok {
					t.Fatalf("%v names no field", err)
				}
				continue
			}
			if len(groups) == 0 {
				return
			}
			if later, err := groups[0].Command(""); err != nil || store.Validate(store.Encode(later), store.Format) != nil {
				t.Fatalf("the log cannot hold %+v: %v", later, err)
			}
			command := read(t, s, body)
			same(t, "a second reading", read(t, s, body), command)
			if fires := len(command.Live) > 0; fires != (command.Create != nil) || fires && command.Over {
				t.Fatalf("inconsistent: %+v", command)
			}
			if c := command.Create; c != nil && !utf8.ValidString(fmt.Sprint(c.Spec, *c.Spec.Alert)) {
				t.Fatalf("the store cannot hold %+v", c.Spec)
			}
		}
	})
}
