package wecom

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Class says what a caller should do about a failed call.
type Class int

const (
	// Retry means that WeCom was busy, or that the outcome is unknown: the call
	// may have taken effect.
	Retry Class = iota + 1
	// RateLimited means refused for now. WeCom's shortest block is a minute.
	RateLimited
	// Unreachable means that the call was certainly not sent.
	Unreachable
	// Misconfigured means refused until an administrator acts.
	Misconfigured
	// CodeSpent means that the response code is used or has expired.
	CodeSpent
	// DuplicateTask means that a card with this task id was sent before.
	DuplicateTask
	// Undeliverable means that none of the recipients can be reached.
	Undeliverable
	// Permanent means that the same call will always be refused.
	Permanent
	// Gateway means HTTP 502, 503 or 504 from something in front of WeCom. As with
	// Retry, the call may have taken effect.
	Gateway
	// UnknownCode means refused with an errcode whose meaning is not known. The
	// call took no effect, and is worth a few more tries.
	UnknownCode
	// NotFound means that the person, department or tag that a read asked about
	// does not exist or is outside the app's range. WeCom does not always say which.
	NotFound
	// DirectoryRefused means that the app may not read the directory until an
	// administrator acts. It says nothing of whether the app can send.
	DirectoryRefused
)

func (c Class) String() string {
	return [...]string{"ok", "retry", "rate_limited", "unreachable", "misconfigured",
		"code_spent", "duplicate_task", "undeliverable", "permanent",
		"gateway", "unknown_code", "not_found", "directory_refused"}[c]
}

// Error is a failed call to WeCom. It holds no secret, token or response code,
// and for that reason wraps nothing.
type Error struct {
	Op    string
	Class Class
	// Code is WeCom's errcode, or 0 if WeCom gave no verdict.
	Code    int
	Message string

	status int // of HTTP, if that was the failure
}

func (e *Error) Error() string {
	if e.Code == 0 {
		return e.Op + ": " + e.Message
	}
	return fmt.Sprintf("%s: WeCom error %d: %s", e.Op, e.Code, e.Message)
}

// ClassOf returns the class of an app's or a bot's error: 0 for nil, and Retry
// for an error from elsewhere, since its outcome is not known.
func ClassOf(err error) Class {
	if err == nil {
		return 0
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return Retry
}

// CodeOf returns WeCom's errcode in err, or 0 if it has none.
func CodeOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

const (
	codeTooLarge      = 45029
	codeUntrustedIP   = 60020
	codeNotSubscribed = 846609
)

// rejectsToken reports whether a fresh access token might cure the error.
func rejectsToken(code int) bool { return code == 40001 || code == 40014 || code == 42001 }

// classify returns an errcode's class and, where there is one, its cure.
func classify(code int) (Class, string) {
	switch code {
	case -1, 6000, 45035, 40014, 42001:
		return Retry, ""
	case 45009, 45033, 45036:
		return RateLimited, ""
	case 846607:
		return RateLimited, "the chat is over its limit, or nobody has mentioned the bot there yet"
	case codeNotSubscribed:
		return Unreachable, ""
	case 60140, 42022, 42003, 40029:
		return CodeSpent, ""
	case 42014:
		return DuplicateTask, ""
	case 81013, 82001, 81012, 40003, 40031, 46004, 60111, 50002, 60011, 60021:
		return Undeliverable, "check the ids, and that they are in the app's visible range (可见范围)"
	case 93001, 93006:
		return Undeliverable, "add the bot to the chat, and mention it there to learn the chat's id"
	case 40001, 40091, 41004, 45031:
		return Misconfigured, "check secret, and that the app is enabled"
	case 40013, 41002:
		return Misconfigured, "check corp_id"
	case 40056, 41011, 301002:
		return Misconfigured, "check that agent_id and secret belong to the same app"
	case 43012:
		return Misconfigured, "set the app's callback URL (接收消息) in WeCom's admin console"
	case 48002, 48006, 50003, 60031:
		return Misconfigured, "enable the app and its API access in WeCom's admin console"
	case 48009:
		return Misconfigured, "set secret to the app's own, and not that of contacts sync (通讯录同步)"
	case 50001:
		return Misconfigured, "set the app's trusted domain (可信域名) to the host of the sign-in's return address"
	case 48010:
		return Misconfigured, "a proxy on the way speaks a TLS version that WeCom refuses"
	case codeUntrustedIP:
		return Misconfigured, "add this node's public address to the app's trusted IPs (企业可信IP) in WeCom's admin console"
	case 853000:
		return Misconfigured, "check bot_id and secret"
	case 846601:
		return Misconfigured, "set the bot's API mode to long connection (长连接) in WeCom"
	}
	if isAboutRequest(code) {
		return Permanent, ""
	}
	return UnknownCode, ""
}

// isAboutRequest reports whether an errcode faults the call itself or its card.
func isAboutRequest(code int) bool {
	switch code {
	case 40008, 40033, 40035, 40058, 40063, 40206, 41001, 41009, 45002, codeTooLarge, // its form or size
		40032, 82002, 82003, 82101, 82102, // whom it names
		42015, 42016, 42052, 846604, 846605, 846606, 846608, // what it updates or answers
		40007, 40145, 40039, 40094, 40127, 45034, 90206, 90207, 90208, // the card's media and links
		40201, 82004, 85002, // its words
		40016, 41016, 42017, 42018, 42019, 42020, 42027, 42028, 42029, 42030, 42031, 42033: // its parts
		return true
	}
	return code >= 42035 && code <= 42051 // more of its parts
}

// classifyRead is classify for a read of the directory.
func classifyRead(code int) (Class, string) {
	switch code {
	case 40003, 46004, 50002, 60011, 60021, 60111, 60003, 60123, 40066, 40068:
		return NotFound, "check that it exists, and is in the app's visible range (可见范围)"
	case 48002, 48009:
		return DirectoryRefused, "check that secret is the app's own, and that the app may read the directory (通讯录)"
	case codeUntrustedIP:
		_, cure := classify(code)
		return DirectoryRefused, cure
	}
	return classify(code)
}

var callerAddress = regexp.MustCompile(`from ip: ?([0-9a-fA-F.:]+)`)

// maxErrorText bounds what a remote party can put in our logs.
const maxErrorText = 300

// refusal is the error for a verdict that is not success.
func refusal(op string, v verdict, classify func(code int) (Class, string), secrets ...string) *Error {
	class, cure := classify(v.Code)
	message := cut(redact(v.Message, secrets), maxErrorText)
	if m := callerAddress.FindStringSubmatch(v.Message); m != nil && v.Code == codeUntrustedIP {
		message = "WeCom does not trust the address " + m[1]
	}
	if cure != "" {
		message += "; " + cure
	}
	return &Error{Op: op, Class: class, Code: v.Code, Message: message}
}

// failure is the error for a call that got no verdict.
func failure(op string, class Class, cause error, secrets ...string) *Error {
	// A url.Error prints the query, where secrets and tokens travel.
	if u, ok := errors.AsType[*url.Error](cause); ok {
		cause = u.Err
	}
	return &Error{Op: op, Class: class, Message: cut(redact(cause.Error(), secrets), maxErrorText)}
}

// redact guards against a server or a proxy that echoes the request.
func redact(s string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			s = strings.NewReplacer(secret, "[redacted]", url.QueryEscape(secret), "[redacted]").Replace(s)
		}
	}
	return s
}
