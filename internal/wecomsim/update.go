package wecomsim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const codeLife = 72 * time.Hour

// A responseCode allows one update of one card.
type responseCode struct {
	app    *App
	task   *task
	issued time.Time
	spent  bool
}

func (a *App) issue(t *task) string {
	code := a.sim.newID("simcode")
	a.sim.codes[code] = &responseCode{app: a, task: t, issued: time.Now()}
	return code
}

type updateRequest struct {
	AgentID   int      `json:"agentid"`
	Code      string   `json:"response_code"`
	Users     []string `json:"userids"`
	Parties   []int    `json:"partyids"`
	Tags      []int    `json:"tagids"`
	AtAll     int      `json:"atall"`
	Translate int      `json:"enable_id_trans"`
	Card      *Card    `json:"template_card"`
	Button    *struct {
		Name string `json:"replace_name"`
	} `json:"button"`
}

type updateResponse struct {
	status
	InvalidUser []string `json:"invaliduser,omitempty"`
}

func (a *App) update(req updateRequest) (updateResponse, *refusal) {
	s := a.sim
	if verdict := cmp.Or(a.checkAgent(req.AgentID), req.checkTargets(), a.checkUpdateForm(req), a.checkCode(req.Code)); verdict != nil {
		return updateResponse{}, verdict
	}
	code := s.codes[req.Code]
	t := code.task
	var next redraw
	switch {
	case req.Card != nil:
		next = s.replaceCard(t, *req.Card)
	case t.hasButtons:
		next = replaceButtons(req.Button.Name)
	default:
		return updateResponse{}, malformed(40058, "the button form needs a card with buttons")
	}

	to := a.resolve(req.Users, req.Parties, req.Tags)
	for _, id := range req.Users {
		if p, ok := s.find(id); ok && a.view.reaches(p) && !t.reached(p) {
			to.badUsers = append(to.badUsers, strings.ToLower(id))
		}
	}
	if req.AtAll == 1 {
		t.redrawAll(next)
	} else if !slices.ContainsFunc(to.people, t.reached) {
		return updateResponse{}, refuse(82102, "no target is a recipient of the card")
	}
	for _, p := range to.people {
		if t.reached(p) {
			t.redrawFor(p, next)
		}
	}
	code.spent = true
	t.updates++
	return updateResponse{accepted(), to.badUsers}, nil
}

func (req updateRequest) checkTargets() *refusal {
	listed := len(req.Users)+len(req.Parties)+len(req.Tags) > 0
	switch {
	case req.AtAll != 0 && req.AtAll != 1:
		return malformed(40058, "atall must be 0 or 1")
	case req.AtAll == 0 && !listed:
		return malformed(82101, "update target is empty")
	case req.AtAll == 1 && listed:
		return malformed(40058, "atall together with lists is not defined")
	}
	return checkTargetCounts(req.Users, req.Parties, req.Tags)
}

func (a *App) checkUpdateForm(req updateRequest) *refusal {
	switch {
	case req.Button == nil:
		return a.admitCard(req.Card, req.Translate, appUpdate)
	case req.Card != nil || req.Translate != 0:
		return malformed(40058, "the button form takes neither template_card nor enable_id_trans")
	case req.Button.Name == "":
		return malformed(42020, "button.replace_name is missing")
	}
	return nil
}

func (a *App) checkCode(value string) *refusal {
	switches := a.sim.switches
	code := a.sim.codes[value]
	switch {
	case value == "":
		return malformed(40058, "response_code is missing")
	case code == nil:
		return refuse(60140, "invalid response code")
	case code.app != a:
		return malformed(42015, "the card was sent by another app")
	}
	start := code.issued
	if switches.CodeLifeFromSend {
		start = code.task.sentAt
	}
	switch {
	case !code.spent && time.Since(start) < codeLife:
		return nil
	case !switches.SpecificCodeErrors:
		return refuse(60140, "invalid response code")
	case code.spent:
		return refuse(42022, "code has been used")
	default:
		return refuse(42003, "code expired")
	}
}

// spendOnFailure applies the FailedCallSpendsCode switch to a refused call.
func (s *Sim) spendOnFailure(value string, verdict *refusal) {
	atTheDoor := slices.Contains([]int{40001, 40014, 41001, 42001, 60020}, verdict.code)
	if code := s.codes[value]; code != nil && s.switches.FailedCallSpendsCode && !atTheDoor {
		code.spent = true
	}
}
