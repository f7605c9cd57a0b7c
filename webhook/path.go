package webhook

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// visitorText is for whoever tries the callback URL in a browser.
const visitorText = `这里是 dibs 的回调地址，可以访问。请把它填入企业微信应用的“接收消息”设置。
This is dibs's callback URL, and it can be reached. Enter it in the settings of your WeCom app.`

// Before takes the requests under Prefix, and leaves the rest to next. It also
// takes those that WeCom sent to any other path, so as to log the right one.
func (h *Handler) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, Prefix) || r.URL.Query().Has("msg_signature") {
			h.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// wrongPath names the path that was probably meant, or else all that there are.
func (h *Handler) wrongPath(path string) error {
	names := slices.Sorted(maps.Keys(*h.apps.Load()))
	if len(names) == 0 {
		return fmt.Errorf("the path %.80q is no app's: add a section [apps.NAME], whose path is %sNAME", path, Prefix)
	}
	for part := range strings.SplitSeq(path, "/") {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(part)) }); i >= 0 {
			names = names[i : i+1]
			break
		}
	}
	return fmt.Errorf("the path %.80q is no app's: end the callback URL in %s", path, Prefix+strings.Join(names, " or "+Prefix))
}
