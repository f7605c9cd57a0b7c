package wecom

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

const (
	signInPath    = "auth/getuserinfo"
	oldSignInPath = "user/getuserinfo" // all that some private deployments have
	maxSignInCode = 512
)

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
