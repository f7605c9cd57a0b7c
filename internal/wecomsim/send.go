package wecomsim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// How many of each a call may name.
const (
	maxUsers  = 1000
	maxGroups = 100
)

type sendRequest struct {
	ToUser    string `json:"touser"`
	ToParty   string `json:"toparty"`
	ToTag     string `json:"totag"`
	MsgType   string `json:"msgtype"`
	AgentID   int    `json:"agentid"`
	Card      *Card  `json:"template_card"`
	Translate int    `json:"enable_id_trans"`
	// A repeat is caught by its task_id first, so these change nothing here.
	DuplicateCheck    int `json:"enable_duplicate_check"`
	DuplicateInterval int `json:"duplicate_check_interval"`
}

type sendResponse struct {
	status
	InvalidUser    string `json:"invaliduser,omitempty"`
	InvalidParty   string `json:"invalidparty,omitempty"`
	InvalidTag     string `json:"invalidtag,omitempty"`
	UnlicensedUser string `json:"unlicenseduser,omitempty"`
	MsgID          string `json:"msgid"`
	ResponseCode   string `json:"response_code,omitempty"`
}

// SendForeign sends a card in the app's name, as another system would, and
// returns its response code. It is checked like any send, but is not a Call.
func (a *App) SendForeign(card Card, users ...string) (responseCode string, err error) {
	a.sim.mu.Lock()
	defer a.sim.mu.Unlock()
	response, verdict := a.send(sendRequest{ToUser: strings.Join(users, "|"), MsgType: "template_card", AgentID: a.AgentID, Card: &card})
	if verdict != nil {
		return "", verdict
	}
	return response.ResponseCode, nil
}

func (a *App) send(req sendRequest) (sendResponse, *refusal) {
	s := a.sim
	if req.MsgType != "template_card" {
		return sendResponse{}, malformed(40008, "invalid message type %q", req.MsgType)
	}
	if req.DuplicateInterval < 0 || req.DuplicateInterval > 4*60*60 {
		return sendResponse{}, malformed(40058, "duplicate_check_interval is over 4 hours")
	}
	to, badTarget := a.addressees(req)
	if verdict := cmp.Or(a.checkAgent(req.AgentID), badTarget, a.admitCard(req.Card, req.Translate, appSend)); verdict != nil {
		return sendResponse{}, verdict
	}
	card := *req.Card
	callsBack := card.interactive() || card.Menu != nil
	if callsBack && len(a.urls) == 0 {
		return sendResponse{}, refuse(43012, "require agent with callback url")
	}
	if verdict := a.checkUnused(card.TaskID); verdict != nil {
		return sendResponse{}, verdict
	}

	var unlicensed []string
	people := slices.DeleteFunc(to.people, func(p person) bool {
		if s.users[p].Unlicensed {
			unlicensed = append(unlicensed, strings.ToLower(s.users[p].ID))
		}
		return s.users[p].Unlicensed
	})
	if len(people) == 0 {
		if s.switches.FailedSendKeepsTaskID && card.TaskID != "" {
			a.byID[card.TaskID] = nil
		}
		return sendResponse{}, refuse(81013, "user & party & tag all invalid")
	}
	if verdict := a.spendQuota(len(people)); verdict != nil {
		return sendResponse{}, verdict
	}
	t := a.post(card, a.withinLimit(people, card.TaskID))
	response := sendResponse{
		status:         accepted(),
		InvalidUser:    strings.Join(to.badUsers, "|"),
		InvalidParty:   strings.Join(to.badParties, "|"),
		InvalidTag:     strings.Join(to.badTags, "|"),
		UnlicensedUser: strings.Join(unlicensed, "|"),
		MsgID:          s.newID("simmsg"),
	}
	if callsBack {
		response.ResponseCode = a.issue(t)
	}
	return response, nil
}

// admitCard expands the card's placeholders if the call asks for that, and
// then checks it.
func (a *App) admitCard(card *Card, translate int, d dialect) *refusal {
	if translate != 0 && translate != 1 {
		return malformed(40058, "enable_id_trans must be 0 or 1")
	}
	if translate == 1 && card != nil {
		a.view.translate(card)
	}
	return a.sim.validate(card, d)
}

func (a *App) addressees(req sendRequest) (audience, *refusal) {
	if req.ToUser == "@all" {
		return a.view.everybody(), nil
	}
	if req.ToUser+req.ToParty+req.ToTag == "" {
		return audience{}, malformed(82001, "touser & toparty & totag all empty")
	}
	var users []string
	if req.ToUser != "" {
		users = strings.Split(req.ToUser, "|")
	}
	if slices.Contains(users, "") || slices.Contains(users, "@all") {
		return audience{}, malformed(40031, "touser has an empty id, or @all among others")
	}
	parties, badParty := splitNumbers("toparty", req.ToParty)
	tags, badTag := splitNumbers("totag", req.ToTag)
	if verdict := cmp.Or(badParty, badTag, checkTargetCounts(users, parties, tags)); verdict != nil {
		return audience{}, verdict
	}
	return a.resolve(users, parties, tags), nil
}

func (a *App) resolve(users []string, parties, tags []int) audience {
	return a.view.resolve(users, parties, tags, a.sim.switches.ToPartyIsFlat)
}

func splitNumbers(name, list string) ([]int, *refusal) {
	if list == "" {
		return nil, nil
	}
	var numbers []int
	for part := range strings.SplitSeq(list, "|") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil, malformed(40058, "%s has %q, which is not a number", name, part)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}

func checkTargetCounts(users []string, parties, tags []int) *refusal {
	switch {
	case len(users) > maxUsers:
		return malformed(40032, "%d users are over the limit of %d", len(users), maxUsers)
	case len(parties) > maxGroups:
		return malformed(82002, "%d departments are over the limit of %d", len(parties), maxGroups)
	case len(tags) > maxGroups:
		return malformed(82003, "%d tags are over the limit of %d", len(tags), maxGroups)
	}
	return nil
}

// withinLimit leaves out the people who have had too many messages.
func (a *App) withinLimit(people []person, taskID string) []person {
	if a.sim.noRateLimits {
		return people
	}
	now, wanted := time.Now(), len(people)
	people = slices.DeleteFunc(people, func(p person) bool {
		if a.received[p] == nil {
			a.received[p] = new(window)
		}
		return !a.received[p].admit(now)
	})
	if dropped := wanted - len(people); dropped > 0 {
		a.sim.dropped += dropped
		a.sim.violate(string(Send), "card %q was silently dropped for %d people over their rate limit", taskID, dropped)
	}
	return people
}
