package card

import (
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// Limits on what a card may hold. Text that is within them but too long for a
// phone is cut when it is drawn.
const (
	MaxUsers    = 20_000 // named on one card
	MaxSends    = 500    // times that one card is sent
	MaxWinners  = 1000   // seats, or approvals needed
	MaxFields   = 6
	MaxText     = 4096 // bytes of a title, a text or a field
	MaxMetadata = 8192
	MaxKey      = 256 // bytes of a ref, an order key, an actor or a question's key
	MaxLifetime = 366 * 24 * time.Hour

	MaxCosigners = 20 // in one step

	maxSteps       = 10
	maxReasons     = 9 // a drop-down has 10 options, and one is "none"
	maxEscalations = 10
	MaxGroups      = 100 // departments, or tags
	maxUserID      = 64
	maxOptionID    = 128
	maxLink        = 1024
)

// FieldError says which field of a request is wrong, and how to mend it.
type FieldError struct {
	Field   string
	Problem string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

func wrong(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Prepare checks a new card for the audience to, and fills in what follows from
// that audience. Its errors are *FieldError.
func (s *Spec) Prepare(to Audience) error {
	if to.Empty() && s.Steps == nil {
		return wrong("to", `names nobody; give users, departments, tags, a rota or "everyone": true, or a chat for a bot`)
	}
	s.Chat = to.Chat
	return firstError(s.CheckAudience("to", to, true), s.checkContent(), s.checkOptions(), s.checkQuestions(),
		s.checkHold(), s.checkApproval(), s.checkTimers(), s.checkSteps(to), s.prepareQuorum(to))
}

// CheckAudience checks people whom the card is to be sent to, at first or later.
func (s *Spec) CheckAudience(field string, to Audience, first bool) error {
	people := to.namesAny() || len(to.Departments)+len(to.Tags) > 0
	switch {
	case s.InChat() && (people || to.Everyone):
		return wrong(field, "a bot posts to a chat; give only chat, or use an app to reach people")
	case !s.InChat() && to.Chat != "":
		return wrong(field+".chat", "an app cannot post to a chat; use a bot")
	case to.Everyone && people:
		return wrong(field+".everyone", "already covers users, departments, tags and rotas; give one or the other")
	case len(to.Users) > MaxUsers:
		return wrong(field+".users", "has %d people, over the limit of %d; use departments or tags", len(to.Users), MaxUsers)
	case s.NeedAll && !first && !to.Empty():
		return wrong(field, `cannot add people to a card with need "all"; leave it out to remind those pending`)
	}
	for i, user := range to.Users {
		if err := CheckUser(fmt.Sprintf("%s.users[%d]", field, i), user); err != nil {
			return err
		}
	}
	return firstError(checkGroups(field+".departments", to.Departments), checkGroups(field+".tags", to.Tags),
		checkLength(field+".chat", to.Chat, MaxKey))
}

// CheckUser checks one WeCom user id.
func CheckUser(field, user string) error {
	odd := func(r rune) bool {
		return strings.ContainsRune("|,;，；、", r) || unicode.IsSpace(r) || !unicode.IsGraphic(r)
	}
	switch {
	case user == "" || len(user) > maxUserID:
		return wrong(field, "must be a WeCom user id of 1 to %d bytes", maxUserID)
	case SameUser(user, "@all"):
		return wrong(field, `"@all" is not a user; use "everyone": true`)
	case strings.ContainsFunc(user, odd):
		return wrong(field, `%q holds a separator, a space or an invisible character; give each user id on its own`, user)
	}
	return nil
}

func checkGroups(field string, ids []int64) error {
	if len(ids) > MaxGroups {
		return wrong(field, "has %d ids, over WeCom's limit of %d; send the card to the rest afterwards", len(ids), MaxGroups)
	}
	for _, id := range ids {
		if id <= 0 {
			return wrong(field, "%d is not an id; ids are positive numbers", id)
		}
	}
	return nil
}

func checkLength(field, value string, limit int) error {
	if len(value) > limit {
		return wrong(field, "is %d bytes, over the limit of %d; shorten it", len(value), limit)
	}
	return nil
}

// CheckLink checks a link, which WeCom would refuse the whole card for.
func CheckLink(field, link string) error {
	if link == "" {
		return nil
	}
	u, err := url.Parse(link)
	if err != nil || u.Host == "" || !strings.HasPrefix(link, "http://") && !strings.HasPrefix(link, "https://") {
		return wrong(field, "must be a URL that starts with http:// or https://")
	}
	return firstError(checkPlain(field, link), checkLength(field, link, maxLink))
}

// Check checks a result, which is a card's content in small.
func (r Result) Check() error {
	if len(r.Fields) > MaxFields {
		return wrong("fields", "has %d rows, and a card shows at most %d; move the rest to text", len(r.Fields), MaxFields)
	}
	for i, f := range r.Fields {
		field := fmt.Sprintf("fields[%d]", i)
		if strings.TrimSpace(f.Name) == "" {
			return wrong(field+".name", "is empty; give the row a name")
		}
		if err := firstError(checkLength(field+".name", f.Name, MaxKey), checkLength(field+".value", f.Value, MaxText)); err != nil {
			return err
		}
	}
	return firstError(checkLength("text", r.Text, MaxText), CheckLink("link", r.Link))
}

// Check checks the words that go with an order.
func (b By) Check() error {
	return firstError(checkLength("actor", b.Actor, MaxKey), checkLength("reason", b.Reason, MaxText))
}

func (s *Spec) checkContent() error {
	if s.Template == nil && strings.TrimSpace(s.Title) == "" {
		return wrong("title", "is empty; give a title, or a template_card")
	}
	var labels error
	if l := s.Labels; l != nil {
		labels = checkLength("labels", l.Claim+l.Done+l.Release+l.Approve+l.Reject+l.Submit+l.Received, MaxText)
	}
	return firstError(labels, checkLength("title", s.Title, MaxText), Result{s.Text, s.Fields, s.Link}.Check(),
		checkKey("ref", s.Ref), checkKey("order_key", s.OrderKey), checkLength("metadata", string(s.Metadata), MaxMetadata))
}

func checkKey(field, key string) error {
	return firstError(checkPlain(field, key), checkLength(field, key, MaxKey))
}

// checkPlain is for values that go out exactly as given. JSON has to escape these
// characters, and WeCom refuses escapes.
func checkPlain(field, value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }) {
		return wrong(field, "holds a control character or a line break; remove it")
	}
	return nil
}

// checkOptions refuses options that the rule would ignore.
func (s *Spec) checkOptions() error {
	only := func(field string, given bool, rule Rule) error {
		if given && s.Rule != rule {
			return wrong(field, "belongs to rule %q; remove it or change the rule", rule)
		}
		return nil
	}
	switch {
	case s.Rule != RuleClaim && s.Rule != RuleApprove && s.Rule != RulePoll && s.Rule != RuleNotice:
		return wrong("rule", "must be claim, approve, poll or notice")
	case s.Seats < 0 || s.Seats > MaxWinners:
		return wrong("seats", "must be from 1 to %d", MaxWinners)
	case s.Need < 0:
		return wrong("need", `must be 1 or more, or "all"`)
	case s.Hold && s.Seats > 1:
		return wrong("hold", "needs a card with one seat; remove seats or hold")
	case s.Rule == RuleNotice && s.Backend != "":
		return wrong("backend", "would hear nothing of a notice; remove it, or use a feed")
	case s.Requester != "":
		if err := CheckUser("requester", s.Requester); err != nil {
			return err
		}
	}
	return firstError(only("seats", s.Seats != 0, RuleClaim), only("hold", s.Hold, RuleClaim),
		only("need", s.Need != 0 || s.NeedAll && s.Rule != RulePoll, RuleApprove), only("requester", s.Requester != "", RuleApprove),
		only("steps", s.Steps != nil, RuleApprove), only("reasons", s.Reasons != nil, RuleApprove), only("cc", !s.CC.Empty() && s.Cover == nil, RuleApprove))
}

func (s *Spec) checkQuestions() error {
	if s.Rule == RuleNotice && len(s.Questions) > 0 {
		return wrong("rule", `a notice asks nothing; use rule "poll"`)
	}
	if len(s.Questions) > 3 {
		return wrong("questions", "has %d questions, and a form holds at most 3", len(s.Questions))
	}
	keys := make(map[string]bool)
	for i, q := range s.Questions {
		field, options, most := fmt.Sprintf("questions[%d]", i), fmt.Sprintf("questions[%d].options", i), 10
		switch {
		case s.Rule != RulePoll:
			field, options = "select", "select.options"
		case q.Widget == Radio || q.Widget == Checkboxes:
			field, options, most = "options", "options", 20
		}
		if q.Key == "" || keys[q.Key] {
			return wrong(field+".key", "is empty or repeated; give each question its own key")
		}
		keys[q.Key] = true
		if len(q.Options) == 0 || len(q.Options) > most {
			return wrong(options, "has %d options; give 1 to %d", len(q.Options), most)
		}
		if s.Template != nil {
			continue // its keys are held to WeCom's own, wider, limits
		}
		if err := firstError(checkKey(field+".key", q.Key), checkLength(field+".title", q.Title, MaxText), checkChoices(options, q.Options)); err != nil {
			return err
		}
	}
	return nil
}

func checkChoices(field string, options []Option) error {
	ids := make(map[string]bool)
	for i, o := range options {
		field := fmt.Sprintf("%s[%d]", field, i)
		id := field + ".id"
		if o.ID == o.Text {
			id = field // it was given as a bare text
		}
		switch {
		case strings.TrimSpace(o.Text) == "":
			return wrong(field+".text", "is empty; give the option a text")
		case o.ID == "" || ids[o.ID]:
			return wrong(id, "is empty or repeated; make each option different")
		}
		ids[o.ID] = true
		if err := firstError(checkLength(id, o.ID, maxOptionID), checkPlain(id, o.ID), checkLength(field+".text", o.Text, MaxKey)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spec) checkTimers() error {
	switch {
	case s.Rule == RuleNotice && s.ExpiresIn != 0:
		return wrong("expires_in", `a notice ends at once; use rule "poll" to wait for "received"`)
	case s.Rule == RuleNotice && len(s.Escalate) > 0:
		return wrong("escalate", `a notice ends at once; use rule "poll" to wait for "received"`)
	case checkSpan("expires_in", s.ExpiresIn) != nil:
		return checkSpan("expires_in", s.ExpiresIn)
	case len(s.Escalate) > maxEscalations:
		return wrong("escalate", "has %d steps, over the limit of %d", len(s.Escalate), maxEscalations)
	}
	var previous time.Duration
	users := 0
	for i, e := range s.Escalate {
		field := fmt.Sprintf("escalate[%d]", i)
		users += len(e.To.Users)
		switch {
		case e.After < time.Second || e.After > MaxLifetime:
			return wrong(field+".after", "must be from 1s to 366 days")
		case e.After <= previous:
			return wrong(field+".after", "must be later than the step before; each is counted from the card's opening")
		case s.ExpiresIn != 0 && e.After >= s.ExpiresIn:
			return wrong(field+".after", "is not before expires_in, so it would never happen")
		case users > usersPerSend:
			return wrong(field+".to.users", "escalations may name %d people in all; use departments or tags", usersPerSend)
		}
		if err := s.CheckAudience(field+".to", e.To, false); err != nil {
			return err
		}
		previous = e.After
	}
	return nil
}

// prepareQuorum refuses a card that the people asked could never decide.
func (s *Spec) prepareQuorum(to Audience) error {
	uncounted, eligible := to.Public() || to.Rota != "", make(map[string]bool)
	add := func(users []string) {
		for _, user := range users {
			if !SameUser(user, s.Requester) {
				eligible[UserKey(user)] = true
			}
		}
	}
	add(to.Users)
	for _, e := range s.Escalate {
		add(e.To.Users)
		uncounted = uncounted || e.To.Public() || e.To.Rota != ""
	}

	if s.NeedAll && s.InChat() {
		return wrong("need", `"all" needs people who can be counted, and a chat's cannot; give a number`)
	}
	if s.NeedAll && !uncounted && s.Rule == RuleApprove {
		s.Need = len(eligible)
	}
	switch {
	case s.Need > MaxWinners:
		return wrong("need", "is %d approvals, over the limit of %d; use a poll", s.Need, MaxWinners)
	case uncounted, len(s.Steps) > 0: // The rules judge these, with the directory and the rotas at hand.
		return nil
	case s.Rule == RuleApprove && max(s.Need, 1) > len(eligible):
		return wrong("need", "is %d, but only %d of those asked may approve (a requester may not); ask more people", max(s.Need, 1), len(eligible))
	case s.Seats > len(eligible):
		return wrong("seats", "is %d, but only %d people are asked; ask more people", s.Seats, len(eligible))
	}
	return nil
}
