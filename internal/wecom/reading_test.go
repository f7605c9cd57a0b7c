package wecom

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecomsim"
)

// company is a client of the simulator, on a fake clock.
type company struct {
	*Client
	sim *wecomsim.Sim
	app *wecomsim.App
}

// inCompany's app sees department 7 under a hidden 5, tag 3 and the boss.
func inCompany(t *testing.T, config wecomsim.Config, test func(*testing.T, company)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sim := wecomsim.New(config)
		defer sim.Close()
		sim.PutDepartments(wecomsim.Department{ID: 7, Parent: 5, Name: " 运维\n一组", Leaders: []string{"ann"}}, wecomsim.Department{ID: 8, Parent: 7})
		sim.PutTags(wecomsim.Tag{ID: 3, Name: "值班", Departments: []int{8}})
		sim.AddUsers(
			wecomsim.User{ID: "boss"},
			wecomsim.User{ID: "hidden", Mobile: "13900000000"},
			wecomsim.User{ID: "ann", Name: "安", Departments: []int{7}, Leader: "boss", Mobile: "13800138000", Email: "ann@corp.example"},
			wecomsim.User{ID: "Bob", Departments: []int{5, 7}, Tags: []int{3}, Status: wecomsim.Disabled, PersonalEmail: "bob@home.example"},
		)
		app := sim.AddApp(wecomsim.AppConfig{})
		app.SetRange(wecomsim.Range{Users: []string{"boss"}, Departments: []int{7}, Tags: []int{3}})
		_, c := openApps(t, AppSettings{CorpID: sim.CorpID(), AgentID: int64(app.AgentID), Secret: app.Secret, APIURL: "http://127.0.0.1"}, Options{Transport: sim})
		test(t, company{c, sim, app})
		if violations := sim.Violations(); len(violations) > 0 {
			t.Error(violations)
		}
	})
}

// gives returns a check that a call succeeded with want.
func gives[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantClass(t *testing.T, err error, want Class) {
	t.Helper()
	if ClassOf(err) != want {
		t.Errorf("got %v (%v); want %v", ClassOf(err), err, want)
	}
}

var (
	department8 = Department{ID: 8, Parent: 7, Name: "部门8", Leaders: []string{}}
	department7 = Department{ID: 7, Parent: 5, Name: "运维 一组", Leaders: []string{"ann"}}
	ann         = Member{ID: "ann", Name: "安", Status: Active, Departments: []int64{7}, MainDepartment: 7, Leader: "boss"}
	bob         = Member{ID: "Bob", Name: "Bob", Status: Disabled, Departments: []int64{7}}
)

func TestClient_ReadsTheDirectory(t *testing.T) {
	inCompany(t, wecomsim.Config{}, func(t *testing.T, c company) {
		ctx := t.Context()
		gives(t, Range{Users: []string{"boss"}, Departments: []int64{7}, Tags: []int64{3}})(c.VisibleRange(ctx))
		gives(t, []Department{department8, department7})(c.Departments(ctx, 0))
		gives(t, []Department{department8})(c.Departments(ctx, 8))
		gives(t, []Member{ann, bob})(c.Members(ctx, 7))
		gives(t, bob)(c.Member(ctx, "bob"))
		gives(t, Tag{Name: "值班", Users: []string{"Bob"}, Departments: []int64{8}})(c.Tag(ctx, 3))
		gives(t, "ann")(c.UserByMobile(ctx, "13800138000"))
		gives(t, "ann")(c.UserByMailbox(ctx, "ann@corp.example", false))
		gives(t, "Bob")(c.UserByMailbox(ctx, "bob@home.example", true))
		if n := c.sim.Count(wecomsim.UserByEmail); n != 2 {
			t.Errorf("two addresses took %d calls", n)
		}
		c.app.SetRange(wecomsim.Range{})
		c.app.CloseInactive(ctx)
		gives(t, Range{Closed: true})(c.VisibleRange(ctx))
	})
}

func TestClient_TellsTheDirectorysErrorsApart(t *testing.T) {
	for code, want := range map[int]Class{0: NotFound, 48002: DirectoryRefused, 48009: DirectoryRefused, 60020: DirectoryRefused, 45009: RateLimited} {
		for _, looksAbsent := range []bool{false, true} {
			inCompany(t, wecomsim.Config{Switches: wecomsim.Switches{OutOfRangeLooksAbsent: looksAbsent}}, func(t *testing.T, c company) {
				ctx := t.Context()
				c.sim.SetDirectoryFault(wecomsim.DirectoryFault{Errcode: code})
				for _, err := range []error{
					errorOf(c.Departments(ctx, 5)), errorOf(c.Members(ctx, 5)), errorOf(c.Members(ctx, 99)), errorOf(c.Tag(ctx, 99)),
					errorOf(c.Member(ctx, "hidden")), errorOf(c.Member(ctx, "no one")),
					errorOf(c.UserByMobile(ctx, "13900000000")), errorOf(c.UserByMailbox(ctx, "x@corp.example", false)),
				} {
					wantClass(t, err, want)
				}
			})
		}
	}
}

func TestClient_ReadsOneByOneWhenAListIsTooMuch(t *testing.T) {
	inCompany(t, wecomsim.Config{Limits: wecomsim.Limits{ListedUsers: 1}}, func(t *testing.T, c company) {
		ctx := t.Context()
		for _, fault := range []wecomsim.Fault{{Errcode: 45029}, {DelayAfter: time.Hour}, {Status: 504}} {
			c.sim.FailNext(wecomsim.ListDepartments, fault)
			gives(t, []Department{department8, department7})(c.Departments(ctx, 7))
		}
		gives(t, []Member{ann, bob})(c.Members(ctx, 7))

		c.sim.FailNext(wecomsim.GetUser, wecomsim.Fault{Errcode: 48009})
		members, err := c.Members(ctx, 7)
		if wantClass(t, err, DirectoryRefused); members != nil {
			t.Errorf("a reading that failed part-way gave %v", members)
		}
		c.sim.SetLatency(time.Second)
		time.AfterFunc(2*time.Second, func() { c.sim.RemoveUser("bob") })
		gives(t, []Member{ann})(c.Members(ctx, 7))
	})
}

func TestClient_AdmitsADepartmentOf30000(t *testing.T) {
	member := `{"userid":"u","extattr":"` + strings.Repeat("x", 100) + `"}`
	synctest.Test(t, func(t *testing.T) {
		c := scriptedClient(t, answering(`{"errcode":0,"userlist":[`+strings.Repeat(member+",", 29_999)+member+`]}`))
		members, err := c.Members(t.Context(), 2)
		if err != nil || len(members) != 30_000 || members[0].Status != Active {
			t.Fatalf("got %d members, %v", len(members), err)
		}
		if _, err := c.Member(t.Context(), "u"); err == nil || !strings.Contains(err.Error(), "over 1 MiB") {
			t.Errorf("so large an answer about one person: %v", err)
		}
	})
}

func TestClient_ReadingLeavesMostOfTheCompanysLimit(t *testing.T) {
	read := func(ctx context.Context, c *Client) error { return errorOf(c.Members(ctx, 2)) }
	if n := callsInAMinute(t, "user/list", ConcurrentReads, read); n < 2000 || n > 4000 {
		t.Errorf("made %d calls in a minute", n)
	}
}

func TestQuota_OfUserGetFitsThreeNodesAndAReading(t *testing.T) {
	q := newQuota()
	for seconds, limit := range map[int]int{60: 10_000, 3600: 150_000} {
		most := 3*(q.name.Burst()+seconds*int(q.name.Limit())) + q.details.Burst() + seconds*int(q.details.Limit())
		if most > limit {
			t.Errorf("%d calls fit in %d s, where WeCom allows %d", most, seconds, limit)
		}
	}
}

func TestClient_NoKindOfCallWaitsBehindAnother(t *testing.T) {
	const latency = 200 * time.Millisecond
	notice := face.Face{Type: face.TextNotice, Heading: face.Heading{Title: "通知"}, Action: face.Target{Type: face.OpensURL, URL: "https://x.example/"}}
	kinds := map[string]struct {
		atOnce int
		call   func(context.Context, company) error
	}{
		"send": {16, func(ctx context.Context, c company) error {
			return errorOf(c.Send(ctx, card.Audience{Users: []string{"ann"}}, "", notice))
		}},
		"redraw":  {8, func(ctx context.Context, c company) error { return redraw(ctx, c.Client) }},
		"reading": {ConcurrentReads, func(ctx context.Context, c company) error { return errorOf(c.Members(ctx, 7)) }},
		"look-up": {8, func(ctx context.Context, c company) error { return errorOf(c.Member(ctx, "ann")) }},
		"sign-in": {8, func(ctx context.Context, c company) error { return errorOf(c.SignIn(ctx, "code")) }},
	}
	for name, measured := range kinds {
		inCompany(t, wecomsim.Config{NoRateLimits: true}, func(t *testing.T, c company) {
			wantClass(t, c.Probe(t.Context()), 0)
			c.sim.SetLatency(latency)
			var callers sync.WaitGroup
			for other, kind := range kinds {
				for i := 0; other != name && i < 100; i++ {
					callers.Go(func() { _ = kind.call(t.Context(), c) })
				}
			}
			synctest.Wait()
			for range measured.atOnce {
				callers.Go(func() {
					start := time.Now()
					if err := measured.call(t.Context(), c); time.Since(start) != latency {
						t.Errorf("a %s took %v: %v", name, time.Since(start), err)
					}
				})
			}
			callers.Wait()
		})
	}
}

func TestClient_SignIn(t *testing.T) {
	for _, old := range []bool{false, true} {
		inCompany(t, wecomsim.Config{Switches: wecomsim.Switches{OnlyOldSignIn: old}}, func(t *testing.T, c company) {
			ctx := t.Context()
			codeFor := func(visitor string) string {
				link, err := c.sim.Authorize(fmt.Sprintf("%s?appid=%s&agentid=%d&response_type=code&scope=snsapi_base&redirect_uri=http://dibs.example/#wechat_redirect",
					wecomsim.AuthorizePath, c.sim.CorpID(), c.app.AgentID), visitor)
				back, badLink := url.Parse(link)
				if err := cmp.Or(err, badLink); err != nil {
					t.Fatal(err)
				}
				return back.Query().Get("code")
			}
			wantClass(t, errorOf(c.SignIn(ctx, codeFor("ann"))), Misconfigured)
			c.app.SetTrustedDomain("dibs.example")
			code := codeFor("ann")
			gives(t, "ann")(c.SignIn(ctx, code))
			for _, bad := range []string{code, "", "made-up", strings.Repeat("a", 513)} {
				wantClass(t, errorOf(c.SignIn(ctx, bad)), CodeSpent)
			}
			for _, outsider := range []string{"stranger", "wwOther/ann"} {
				wantClass(t, errorOf(c.SignIn(ctx, codeFor(outsider))), NotFound)
			}
		})
	}
}

func TestClient_AnAnswerWithoutAVerdictIsNoSuccess(t *testing.T) {
	for _, answer := range []string{`{}`, `null`, `{"ok":true}`, `{"errcode":null}`, `[]`, ``} {
		synctest.Test(t, func(t *testing.T) {
			ctx, c := t.Context(), scriptedClient(t, answering(answer))
			for _, err := range []error{
				errorOf(c.Send(ctx, card.Audience{Everyone: true}, "t", face.Face{})), redraw(ctx, c), c.Probe(ctx),
				errorOf(c.VisibleRange(ctx)), errorOf(c.Departments(ctx, 0)), errorOf(c.Members(ctx, 1)), errorOf(c.Tag(ctx, 1)),
				errorOf(c.Member(ctx, "ann")), errorOf(c.UserByMobile(ctx, "13800138000")), errorOf(c.SignIn(ctx, "code")),
			} {
				wantClass(t, err, Retry)
			}
		})
	}
}

func TestClient_GatewayErrors(t *testing.T) {
	inCompany(t, wecomsim.Config{}, func(t *testing.T, c company) {
		c.sim.FailNext(wecomsim.GetToken, wecomsim.Fault{Status: 502})
		wantClass(t, redraw(t.Context(), c.Client), Unreachable)
		time.Sleep(fetchPause)
		for _, status := range []int{500, 502, 503, 504} {
			c.sim.FailNext(wecomsim.Update, wecomsim.Fault{Status: status})
			if err := redraw(t.Context(), c.Client); (ClassOf(err) == Gateway) != slices.Contains([]int{502, 503, 504}, status) || err == nil {
				t.Errorf("%d: got %v (%v)", status, ClassOf(err), err)
			}
		}
	})
}
