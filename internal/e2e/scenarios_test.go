package e2e

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestScenario_TicketIsClaimedReleasedEscalatedAndDone(t *testing.T) {
	t.Parallel()
	const lead = "u0201"
	desk := rig.StartBackend(t, nil)
	o := openOffice(t, staff(t, 201), desk.Section("backends.desk")+`events = ["claimed", "released", "escalated", "done"]`)
	engineers := o.Users[:200]
	id := o.send(view.NewCard{
		Hold: true, Backend: "desk", To: view.Audience{Users: engineers},
		Escalate: []view.Escalation{{After: "8s", To: view.Audience{Users: []string{lead}}}},
	})

	o.press(id, "u0007", "claim", "抢单成功")
	o.awaitState(id, card.Held)
	o.press(id, "u0007", "release", "你已退回")
	o.awaitCopies(id, len(engineers), "重新开放")

	escalation := o.copyOf(id, lead).TaskID
	o.press(escalation, lead, "claim_2", "抢单成功")
	o.awaitState(id, card.Held)
	o.press(escalation, lead, "done_2", "已完成")

	o.awaitCopies(id, len(engineers), "已完成", rig.Name(lead))
	o.awaitCopies(escalation, 1, "已完成", rig.Name(lead))
	o.awaitIdle()
	wantSame(t, "the backend heard", o.heard(desk, id, 5),
		"card.claimed u0007", "card.released u0007", "card.escalated", "card.claimed "+lead, "card.done "+lead)
}

func TestScenario_ApprovalOutlivesTheLeaderWhileTheERPWorks(t *testing.T) {
	t.Parallel()
	const requester = "u0005"
	erp := rig.StartBackend(t, func(w http.ResponseWriter, r *http.Request, _ rig.Call) {
		select {
		case <-time.After(8 * time.Second):
			fmt.Fprint(w, `{"fields": [{"name": "订单号", "value": "PO-1001"}]}`)
		case <-r.Context().Done():
		}
	})
	o := openOffice(t, staff(t, 5), erp.Section("backends.erp"))
	approvers := o.Users[:4]
	id := o.send(view.NewCard{Rule: card.RuleApprove, Requester: requester, Backend: "erp", To: view.Audience{Users: approvers}})
	approval, leader := o.prepare(id, "u0001", "approve"), o.leader()
	o.expect(o.deliver(approval), "你已同意", "处理中")
	o.heard(erp, id, 1)
	leader.Kill()
	o.expect(o.deliver(approval.WithFreshCode()), "你已同意", "处理中")

	o.awaitCopies(id, len(approvers), "已通过", "PO-1001")
	o.awaitNote(id, requester, "PO-1001")
	o.awaitIdle()
	wantOneWebhook(t, erp.Calls())
	if told := o.App.Inbox(requester); len(told) != 1 {
		t.Errorf("the requester got %d messages", len(told))
	}
}

func TestScenario_DeployWaitsForTwoOfFiveLeads(t *testing.T) {
	t.Parallel()
	shared := openOffice(t, staff(t, 5), "")
	for name, tc := range map[string]struct {
		expiresIn string
		keys      []string // pressed by the leads in turn
		code      int
	}{
		"approved": {"1h", []string{"approve", "approve"}, 0},
		"rejected": {"1h", []string{"approve", "reject"}, 3},
		"expired":  {"2s", nil, 4},
	} {
		t.Run(name, func(t *testing.T) {
			o := shared.within(t)
			gate := make(chan rig.Result, 1)
			go func() {
				gate <- o.cluster.Run(t.Context(), "send", "--app", rig.AppName, "--rule", "approve", "--need", "2",
					"--to", strings.Join(o.Users, ","), "--title", "发布 2.4", "--ref", name, "--expires-in", tc.expiresIn, "--wait")
			}()
			id := o.find(name)
			for i, key := range tc.keys {
				if len(gate) > 0 {
					t.Fatalf("the script went on after %d presses: %+v", i, <-gate)
				}
				o.press(id, o.Users[i], key)
			}
			if r := <-gate; r.Code != tc.code || !strings.Contains(r.Stdout, name) {
				t.Errorf("the script got %+v, not code %d", r, tc.code)
			}
		})
	}
}

func TestScenario_CSVListsWhoOfThreeThousandHasNotConfirmed(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 3000), "")
	// The list of staff comes as Notepad saves it.
	list, report := filepath.Join(t.TempDir(), "staff.txt"), filepath.Join(t.TempDir(), "pending.csv")
	rig.Check(t, os.WriteFile(list, []byte("\ufeff"+strings.Join(o.Users, "\r\n")+"\r\n"), 0o600))
	sent := o.cluster.Run(t.Context(), "send", "--app", rig.AppName, "--rule", "poll", "--title", "消防演练", "--to-file", list)
	rig.Check(t, sent.Err)
	id := strings.TrimSpace(sent.Stdout)

	var confirmations []wecomsim.Press
	var pending []string
	for i, user := range o.Users {
		if task := o.copyOf(id, user).TaskID; i%10 == 0 {
			confirmations = append(confirmations, o.prepare(task, user, "answer"))
		} else {
			pending = append(pending, user)
		}
	}
	if sends := o.App.Sent(); sends != 3 {
		t.Errorf("3,000 people took %d sends", sends)
	}
	for _, reply := range wecomsim.Race(t.Context(), confirmations) {
		o.expect(reply.Text(), "已确认")
	}

	rig.Check(t, o.cluster.Run(t.Context(), "card", "people", id, "--status", "pending", "--out", report).Err)
	text, marked := strings.CutPrefix(string(rig.Must(os.ReadFile(report))(t)), "\ufeff")
	rows := rig.Must(csv.NewReader(strings.NewReader(text)).ReadAll())(t)
	if !marked || rows[0][0] != "user" {
		t.Fatalf("Excel needs a byte-order mark, and the reader a heading: %.80q", text)
	}
	listed := view.Map(rows[1:], func(row []string) string { return row[0] })
	wantSame(t, "pending", slices.Sorted(slices.Values(listed)), pending...)

	// A reminder reaches those people, and nobody else.
	o.order(id, "send")
	o.awaitIdle()
	reminded := slices.DeleteFunc(slices.Clone(o.Users), func(user string) bool { return len(o.App.Inbox(user)) != 2 })
	wantSame(t, "reminded", reminded, pending...)
}
