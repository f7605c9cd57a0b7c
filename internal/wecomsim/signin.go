package wecomsim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The pages that sign a visitor in, under the URL that Listen returns.
const (
	// AuthorizePath is opened inside the WeCom client.
	AuthorizePath = "/connect/oauth2/authorize"
	// ScanPath shows a desktop browser a QR code, which counts as scanned at once.
	ScanPath = "/wwlogin/sso/login"
)

// Visitor names the query parameter, or else the cookie, that tells those pages
// who is visiting: a member's id, CorpId/userid for a member of a linked
// company, or anything else for an outsider.
const Visitor = "wecomsim_visitor"

const (
	visitLife    = 5 * time.Minute
	maxVisitCode = 512
)

var stateForm = regexp.MustCompile(`^[0-9A-Za-z]{0,128}$`)

var (
	errNoVisitor  = errors.New("nobody is signed in to WeCom: set the parameter or the cookie " + Visitor)
	errOutOfRange = errors.New("the visitor is outside the app's visible range")
)

// A visit is what a code stands for, until it is exchanged.
type visit struct {
	visitor string
	host    string // that the code was sent to
	at      time.Time
}

// SetTrustedDomain sets the app's trusted domain (可信域名), with its port if it
// has one. A code that went to any other host gets 50001.
func (a *App) SetTrustedDomain(host string) {
	a.sim.mu.Lock()
	defer a.sim.mu.Unlock()
	a.trustedDomain = host
}

// Authorize opens a link to one of the pages as the visitor, and returns where
// it sends them. Unlike a server, it also sees the link's fragment.
func (s *Sim) Authorize(link, visitor string) (string, error) {
	u, err := url.Parse(link)
	if err == nil && (!isSignInPage(u.Path) || u.Path == AuthorizePath && u.Fragment != "wechat_redirect") {
		err = fmt.Errorf("%q is not a sign-in page, or lacks #wechat_redirect", link)
	}
	if err != nil {
		s.reportViolation("sign-in", err)
		return "", err
	}
	return s.authorize(u, visitor)
}

func isSignInPage(path string) bool { return path == AuthorizePath || path == ScanPath }

func (s *Sim) serveSignInPage(r *http.Request) *http.Response {
	visitor := r.URL.Query().Get(Visitor)
	if cookie, err := r.Cookie(Visitor); err == nil {
		visitor = cmp.Or(visitor, cookie.Value)
	}
	target, err := s.authorize(r.URL, visitor)
	if err != nil {
		response := newResponse(r, http.StatusForbidden, []byte(err.Error()+"\n"))
		response.Header = http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "X-Content-Type-Options": {"nosniff"}}
		return response
	}
	response := newResponse(r, http.StatusFound, nil)
	response.Header = http.Header{"Location": {target}}
	return response
}

func (s *Sim) authorize(link *url.URL, visitor string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	app, target, err := s.readSignInLink(link)
	if err != nil {
		s.violate("sign-in", "%v", err)
		return "", err
	}
	if visitor == "" {
		return "", errNoVisitor
	}
	if _, ok := app.view.findVisible(visitor); !ok && link.Path == ScanPath {
		return "", errOutOfRange
	}
	code := s.newID("simvisit")
	app.visits[code] = &visit{visitor, target.Host, time.Now()}
	added := url.Values{"code": {code}, "state": {link.Query().Get("state")}}
	target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+added.Encode(), "&")
	return target.String(), nil
}

// readSignInLink returns the app that a link names, and its redirect_uri.
func (s *Sim) readSignInLink(link *url.URL) (*App, *url.URL, error) {
	query := link.Query()
	agentID, _ := strconv.Atoi(query.Get("agentid"))
	target, err := url.Parse(query.Get("redirect_uri"))
	switch {
	case query.Get("appid") != s.corpID:
		return nil, nil, errors.New("appid is not the company's id")
	case s.apps[agentID] == nil:
		return nil, nil, errors.New("agentid is not an app's")
	case err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https":
		return nil, nil, errors.New("redirect_uri is not an http or https URL")
	case !stateForm.MatchString(query.Get("state")):
		return nil, nil, errors.New("state must be at most 128 letters and digits")
	case link.Path == ScanPath && query.Get("login_type") != "CorpApp":
		return nil, nil, errors.New("login_type must be CorpApp")
	case link.Path == AuthorizePath && (query.Get("response_type") != "code" || query.Get("scope") != "snsapi_base"):
		return nil, nil, errors.New("response_type must be code, and scope snsapi_base")
	}
	return s.apps[agentID], target, nil
}

// visit returns nil for a code that is unknown, used or expired.
func (a *App) visit(code string) *visit {
	if v := a.visits[code]; v != nil && time.Since(v.at) < visitLife {
		return v
	}
	return nil
}

type signInResponse struct {
	status
	UserID string `json:"userid,omitempty"`
	OpenID string `json:"openid,omitempty"`
}

// signIn names a member whatever their status, and whether in range or not.
func (a *App) signIn(query url.Values) (signInResponse, *refusal) {
	code := query.Get("code")
	v := a.visit(code)
	delete(a.visits, code)
	switch {
	case !within(code, maxVisitCode):
		return signInResponse{}, malformed(40029, "invalid code: it must have 1 to %d bytes", maxVisitCode)
	case v == nil:
		return signInResponse{}, refuse(40029, "invalid code")
	case !strings.EqualFold(v.host, a.trustedDomain):
		return signInResponse{}, refuse(50001, "redirect_url domain is not registered as the app's trusted domain")
	case strings.Contains(v.visitor, "/"):
		return signInResponse{status: accepted(), UserID: v.visitor}, nil
	}
	if p, ok := a.sim.findMember(v.visitor); ok {
		return signInResponse{status: accepted(), UserID: a.sim.switches.UserCase.apply(a.sim.users[p].ID)}, nil
	}
	return signInResponse{status: accepted(), OpenID: OpenID(v.visitor)}, nil
}

type oldSignInResponse struct {
	status
	UserID string `json:"UserId,omitempty"`
	OpenID string `json:"OpenId,omitempty"`
}

func (a *App) oldSignIn(query url.Values) (oldSignInResponse, *refusal) {
	response, verdict := a.signIn(query)
	return oldSignInResponse(response), verdict
}
