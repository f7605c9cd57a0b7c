package wecom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const (
	signInPath    = "auth/getuserinfo"
	oldSignInPath = "user/getuserinfo" // all that some private deployments have
	maxSignInCode = 512
)

// SignInURL is the address that signs a visitor in unseen, and sends them on to
// back with a code and state, which must be at most 128 letters and digits.
func (c *Client) SignInURL(oauthURL, back, state string) string {
	address, _, _ := strings.Cut(oauthURL, "#")
	joint := "?"
	if strings.Contains(address, "?") {
		joint = "&"
	}
	// In the order of WeCom's own example.
	return fmt.Sprintf("%s%sappid=%s&redirect_uri=%s&response_type=code&scope=snsapi_base&state=%s&agentid=%d#wechat_redirect",
		address, joint, url.QueryEscape(c.settings.CorpID), url.QueryEscape(back), state, c.settings.AgentID)
}

// Visitor asks about somebody on the page's behalf, within the page's own share of
// calls. It is NotFound for anyone outside the app's range, or not active.
func (c *Client) Visitor(ctx context.Context, user string) (Member, error) {
	var response memberJSON
	req := request{path: "user/get", query: url.Values{"userid": {user}}, purpose: forSignIn, limit: c.quota.signIn, readsDirectory: true}
	if err := c.call(ctx, req, &response); err != nil {
		return Member{}, err
	}
	m := response.member()
	if m.ID = cmp.Or(m.ID, user); m.Status != Active {
		return Member{}, &Error{Op: req.path, Class: NotFound, Message: "the member is disabled, or has left"}
	}
	return m, nil
}

// SignIn exchanges the code with which a visitor returns from WeCom's OAuth for
// their user id. They may be out of the app's range, or have left. A bad, used
// or expired code is CodeSpent, and anyone from outside the company is NotFound.
func (c *Client) SignIn(ctx context.Context, code string) (string, error) {
	if code == "" || len(code) > maxSignInCode {
		return "", &Error{Op: signInPath, Class: CodeSpent, Message: "the code is not one of WeCom's"}
	}
	// The old call spells it UserId, which decoding takes for the same.
	var response struct {
		User     string `json:"userid"`
		Outsider string `json:"openid"`
	}
	req := request{path: signInPath, query: url.Values{"code": {code}}, purpose: forSignIn, limit: c.quota.signIn, secret: code}
	if c.oldSignIn.Load() {
		req.path = oldSignInPath
	}
	err := c.call(ctx, req, &response)
	if e, ok := errors.AsType[*Error](err); ok && e.status == http.StatusNotFound && req.path == signInPath {
		req.path = oldSignInPath
		err = c.call(ctx, req, &response)
		c.oldSignIn.Store(err == nil)
	}
	if err != nil {
		return "", err
	}
	// A member of a linked company comes as CorpId/userid.
	if response.User == "" || strings.Contains(response.User, "/") {
		return "", &Error{Op: req.path, Class: NotFound, Message: "the visitor is not a member of the company"}
	}
	return response.User, nil
}
