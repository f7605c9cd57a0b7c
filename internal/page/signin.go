package page

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"time"

	"dibs/internal/wecom"
	"dibs/store"
)

const (
	sessionCookie = "dibs_session"
	// browserCookie ties a sign-in to the browser that began it.
	browserCookie = "dibs_browser"

	// A session serves for sessionLife. After sessionFresh, loading a page renews it
	// through WeCom, unseen, so that nobody's ends while they write a comment.
	sessionLife, sessionFresh = time.Hour, 30 * time.Minute
	signInLife                = 10 * time.Minute
	// maxReturn bounds the path and query to which a sign-in returns.
	maxReturn = 2048
)

// signedIn lets only a visitor with a session, and a place, through to serve.
func signedIn(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		posts := v.r.Method == http.MethodPost
		switch {
		case posts && !v.resume(sessionLife):
			return signedOut
		case !posts && !v.resume(sessionFresh):
			return v.beginSignIn()
		}
		for _, g := range []gate{v.limits.of(v.user).visiting, v.limits.visiting} {
			leave, err := g.enter()
			if err != nil {
				return err
			}
			defer leave()
		}
		return serve(v)
	}
}

// resume reports whether the visitor has a session that is not older than life.
func (v *visit) resume(life time.Duration) (ok bool) {
	v.user, ok = unseal[string](v, "session", v.cookie(sessionCookie), life)
	return ok
}

func (v *visit) cookie(name string) string {
	if c, err := v.r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: v.base, MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: strings.HasPrefix(v.URL, "https:"), SameSite: http.SameSiteLaxMode,
	})
}

// beginSignIn puts the way back in the return address, since WeCom's state has too
// little room for it. The state signs it, and the browser's cookie with it.
func (v *visit) beginSignIn() error {
	to := strings.TrimPrefix(v.r.URL.EscapedPath(), v.base)
	if query := v.r.URL.RawQuery; query != "" {
		to += "?" + query
	}
	if len(to) > maxReturn {
		to = ""
	}
	to = base64.RawURLEncoding.EncodeToString([]byte(to))
	// Tabs share it, so that one does not undo another's sign-in.
	browser := v.cookie(browserCookie)
	if fresh := rand.Text(); len(browser) != len(fresh) {
		browser = fresh
	}
	v.setCookie(browserCookie, browser, signInLife)
	state := hex.EncodeToString(v.mac(v.Secrets[0], "state", browser+"/"+to))
	return v.redirect(http.StatusFound, v.client.SignInURL(v.OAuthURL, v.URL+v.base+"back/"+to, state))
}

// finishSignIn never sends a visitor back to WeCom by itself, so there can be no loop.
func (v *visit) finishSignIn() error {
	query, browser := v.r.URL.Query(), v.cookie(browserCookie)
	state, _ := hex.DecodeString(query.Get("state")) // A bad one is not ours.
	to, _ := base64.RawURLEncoding.DecodeString(v.r.PathValue("to"))
	ours := browser != "" && v.signed("state", browser+"/"+v.r.PathValue("to"), state)
	if !ours {
		to = nil
	}
	target := v.base + string(to)
	// A code serves once, and WeCom's browser may load this address twice.
	if v.resume(sessionFresh) {
		return v.redirect(http.StatusSeeOther, target)
	}
	if !ours {
		return signInFailed.leadingTo(target)
	}
	user, err := v.identify(query.Get("code"))
	if err != nil {
		return v.problemOf(err, unavailable).leadingTo(target)
	}
	v.setCookie(sessionCookie, seal(v, "session", user), sessionLife)
	return v.redirect(http.StatusSeeOther, target)
}

// identify returns the member whom a code stands for.
func (v *visit) identify(code string) (user string, err error) {
	leave, err := v.limits.signingIn.enter()
	if err != nil {
		return "", err
	}
	defer leave()
	if user, err = v.client.SignIn(v.ctx, code); err == nil {
		// WeCom signs in any member, even one outside the app's range.
		var m wecom.Member
		if m, err = v.client.Visitor(v.ctx, user); err == nil {
			return m.ID, nil
		}
	}
	switch class := wecom.ClassOf(err); {
	case class == wecom.NotFound:
		return "", notMember
	case class == wecom.CodeSpent:
		return "", signInFailed
	case user != "" && v.listedAsActive(user):
		return user, nil
	}
	return "", fmt.Errorf("sign a visitor in: %w", err)
}

func (v *visit) listedAsActive(user string) (active bool) {
	_ = v.Cluster.Store().View(func(tx *store.Tx) error { // Unread, it lists nobody.
		active = tx.Directory(v.channel).Active(user)
		return nil
	})
	return active
}
