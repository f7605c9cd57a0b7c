//go:build system

package console

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestMain(m *testing.M) {
	rig.Parallel(3) // each has a browser, which is seldom idle
	rig.Main(m)
}

const (
	readerToken = "token-of-the-auditor"
	senderToken = "token-of-the-helpdesk"
	crowdSize   = 500
)

// A site is dibs as a company runs it, with a backend that can be broken.
type site struct {
	*rig.Cluster
	t   *testing.T
	erp *rig.Backend
	// broken has the backend answer 500.
	broken atomic.Bool
}

// startSite takes the number of nodes, and top-level keys for their files.
func startSite(t *testing.T, nodes int, keys string) *site {
	t.Helper()
	t.Parallel() // each test has a site and a browser of its own
	s := &site{t: t}
	s.erp = rig.StartBackend(t, func(w http.ResponseWriter, _ *http.Request, _ rig.Call) {
		if s.broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"fields": [{"name": "订单号", "value": "PO-1001"}]}`)
	})
	company := rig.StartCompany(t, wecomsim.Config{}, crowdSize)
	company.Sim.PutDepartments(wecomsim.Department{ID: 2, Name: "财务部"})
	company.Sim.AddUsers(
		wecomsim.User{ID: "zhangsan", Name: "张三", Leader: "lisi"},
		wecomsim.User{ID: "lisi", Name: "李四"},
		wecomsim.User{ID: "wangwu", Name: "王五", Departments: []int{2}},
		wecomsim.User{ID: "zhaoliu", Name: "赵六", Departments: []int{2}},
	)
	company.AppConfig = `adopt = { keys = ["claim"] }`
	s.Cluster = rig.Start(t, rig.Options{Nodes: nodes, Company: company, Config: fmt.Sprintf(`%s
%sattempts = 1

[clients.auditor]
token = %q
role = "read"

[clients.helpdesk]
token = %q
role = "send"
apps = ["ops"]

[alerts.prod]
app = "ops"
to = { users = ["zhangsan", "lisi"] }
`, keys, s.erp.Section("backends.erp"), readerToken, senderToken)})
	return s
}

func newCard(rule card.Rule, title string, users ...string) view.NewCard {
	return view.NewCard{App: rig.AppName, Rule: rule, Title: title, To: view.Audience{Users: users}}
}

// send returns the id of a new card.
func (s *site) send(c view.NewCard) string {
	s.t.Helper()
	return rig.Must(s.API().Create(s.t.Context(), c))(s.t).ID
}

func (s *site) post(path string, body any) {
	s.t.Helper()
	rig.Check(s.t, s.API().Call(s.t.Context(), http.MethodPost, path, body, nil))
}

func (s *site) put(path string, body any) {
	s.t.Helper()
	rig.Check(s.t, s.API().Call(s.t.Context(), http.MethodPut, path, body, nil))
}

// readDirectory is for a test that needs every name from the start.
func (s *site) readDirectory() { s.post("/v1/directory/"+rig.AppName+"/sync", nil) }

func (s *site) card(id string) view.Detail {
	s.t.Helper()
	return rig.Must(s.API().Card(s.t.Context(), id))(s.t)
}

// press presses the first button on a person's copy, once it has arrived.
func (s *site) press(id, user string, selections ...wecomsim.Selection) {
	s.t.Helper()
	s.pressOn(&s.Company.App.Board, id, user, 0, selections...)
}

func (s *site) pressOn(board *wecomsim.Board, id, user string, button int, selections ...wecomsim.Selection) {
	s.t.Helper()
	theirs := rig.Must(rig.Await(s.t.Context(), board, id, user))(s.t)
	rig.Must(board.Press(s.t.Context(), theirs.TaskID, user, theirs.Keys()[button], selections...))(s.t)
}

// prepare makes the presses of people who all have the card open before them.
func (s *site) prepare(id string, users ...string) []wecomsim.Press {
	s.t.Helper()
	board := &s.Company.App.Board
	theirs := rig.Must(rig.Await(s.t.Context(), board, id, users[0]))(s.t)
	return rig.Must(board.PrepareAll(theirs.TaskID, users, theirs.Keys()[0]))(s.t)
}

// race delivers presses at once. On a busy machine WeCom may repeat some.
func (s *site) race(presses ...wecomsim.Press) {
	s.t.Helper()
	replies := wecomsim.Race(s.t.Context(), presses)
	if i := slices.IndexFunc(replies, func(r wecomsim.Reply) bool { return r.Err != nil }); i >= 0 {
		s.t.Fatalf("the press of %s: %v", replies[i].User, replies[i].Err)
	}
}

// killJob breaks the backend, and returns a card whose call to it has died.
func (s *site) killJob(title string) string {
	s.t.Helper()
	s.broken.Store(true)
	c := newCard(card.RuleClaim, title, "zhangsan", "lisi")
	c.Backend = "erp"
	id := s.send(c)
	s.press(id, "lisi")
	s.awaitState(id, card.Failed)
	return id
}

func (s *site) awaitState(id string, want card.State) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		if got := s.card(id).State; got != want {
			return fmt.Errorf("the card is %s, want %s", got, want)
		}
		return nil
	})
}
