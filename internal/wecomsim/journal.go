package wecomsim

import (
	"fmt"
	"slices"
	"time"
)

// The journal keeps the latest calls and the earliest violations.
const (
	keptCalls      = 10_000
	keptViolations = 1_000
)

// Endpoint names a kind of call.
type Endpoint string

// The app API's endpoints and the bot's commands.
const (
	GetToken   Endpoint = "gettoken"
	Send       Endpoint = "message/send"
	Update     Endpoint = "message/update_template_card"
	ConvertIDs Endpoint = "batch/openuserid_to_userid"
	SignIn     Endpoint = "auth/getuserinfo"
	OldSignIn  Endpoint = "user/getuserinfo"

	GetAgent          Endpoint = "agent/get"
	ListDepartmentIDs Endpoint = "department/simplelist"
	ListDepartments   Endpoint = "department/list"
	GetDepartment     Endpoint = "department/get"
	GetTag            Endpoint = "tag/get"
	ListUserNames     Endpoint = "user/simplelist"
	ListUsers         Endpoint = "user/list"
	ListUserIDs       Endpoint = "user/list_id"
	GetUser           Endpoint = "user/get"
	UserByMobile      Endpoint = "user/getuserid"
	UserByEmail       Endpoint = "user/get_userid_by_email"

	BotSubscribe Endpoint = "aibot_subscribe"
	BotPing      Endpoint = "ping"
	BotSend      Endpoint = "aibot_send_msg"
	BotUpdate    Endpoint = "aibot_respond_update_msg"
	BotRespond   Endpoint = "aibot_respond_msg"
)

// ReadsDirectory reports whether the endpoint is one of the directory's.
func (e Endpoint) ReadsDirectory() bool {
	return slices.Contains([]Endpoint{
		GetAgent, ListDepartmentIDs, ListDepartments, GetDepartment, GetTag, ListUserNames, ListUsers, GetUser, UserByMobile, UserByEmail,
	}, e)
}

// Call is one API request or bot frame.
type Call struct {
	Endpoint Endpoint
	At       time.Time
	From     string // the caller's IP address
	TaskID   string // for an update, that of the card its code belongs to
	Code     string // an update's response code
	Body     string
	Fault    Fault
	Errcode  int // what WeCom answered, even if the answer was then lost
}

// Violation is something that a correct client never does. Refusals that a
// correct client can meet (a used code, a repeated task_id, an expired token,
// an unknown user, a late answer) are not violations.
type Violation struct {
	At      time.Time
	Where   string
	Problem string
}

func (v Violation) String() string { return v.Where + ": " + v.Problem }

type journal struct {
	calls      []Call
	counts     map[Endpoint]int
	violations []Violation
	dropped    int
	throttled  int
}

func (j *journal) record(call Call) {
	if len(j.calls) == 2*keptCalls {
		j.calls = slices.Delete(j.calls, 0, keptCalls)
	}
	j.calls = append(j.calls, call)
	j.counts[call.Endpoint]++
}

func (j *journal) violate(where, format string, args ...any) {
	if len(j.violations) < keptViolations {
		j.violations = append(j.violations, Violation{time.Now(), where, fmt.Sprintf(format, args...)})
	}
}

// reportViolation is violate for callers that do not hold mu.
func (s *Sim) reportViolation(where string, problem error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.violate(where, "%v", problem)
}

// Calls returns those of the latest 10,000 calls that went to one of the
// endpoints, or all of them if none is given, in the order they took effect.
func (s *Sim) Calls(endpoints ...Endpoint) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	var calls []Call
	for _, call := range s.calls[max(0, len(s.calls)-keptCalls):] {
		if len(endpoints) == 0 || slices.Contains(endpoints, call.Endpoint) {
			calls = append(calls, call)
		}
	}
	return calls
}

// Count returns how many calls an endpoint has had, failed ones included.
func (s *Sim) Count(endpoint Endpoint) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[endpoint]
}

// Violations returns the first 1,000 violations.
func (s *Sim) Violations() []Violation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

// Dropped returns how many copies were silently dropped for going over a
// person's rate limit. A send that causes a drop is also a violation.
func (s *Sim) Dropped() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped
}

// Throttled returns how many calls were refused for one of the company's
// [Limits]: its rate, its concurrency, a lock-out or an app's daily quota.
func (s *Sim) Throttled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.throttled
}

// A refusal is an errcode with its reason.
type refusal struct {
	code      int
	reason    string
	violation bool
}

func (r *refusal) Error() string { return fmt.Sprintf("%d %s", r.code, r.reason) }

// refuse returns a refusal that a correct client can meet.
func refuse(code int, format string, args ...any) *refusal {
	return &refusal{code: code, reason: fmt.Sprintf(format, args...)}
}

// malformed returns a refusal that is also a violation.
func malformed(code int, format string, args ...any) *refusal {
	return &refusal{code: code, reason: fmt.Sprintf(format, args...), violation: true}
}

// status opens every answer of the API and every ack of the bot.
type status struct {
	Errcode int    `json:"errcode"`
	Errmsg  string `json:"errmsg"`
}

func accepted() status { return status{Errmsg: "ok"} }

// conclude records a call with its verdict, which is nil for success.
func (j *journal) conclude(call Call, verdict *refusal) status {
	answer := accepted()
	if verdict != nil {
		answer = status{verdict.code, verdict.reason}
		if verdict.violation {
			j.violate(string(call.Endpoint), "%v", verdict)
		}
	}
	call.Errcode = answer.Errcode
	j.record(call)
	return answer
}
