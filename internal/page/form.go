package page

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

const (
	bodyTimeout = 3 * time.Second
	// newsLife outlasts a sign-in between a move and its result.
	newsLife = 5 * time.Minute
)

// form is what a page offered. It comes back sealed, for one user and one address,
// so nobody else can forge it, and its own user can choose only what was there.
type form struct {
	// Nonce makes a form that is sent twice one press.
	Nonce  int64   `json:"n"`
	Round  uint32  `json:"r,omitempty"`
	Offers []offer `json:"o"`
}

// offer is a button.
type offer struct {
	Name  string `json:"k"`
	Value string `json:"v"`
}

// token seals a form that is posted to a path under the base.
func (v *visit) token(path string, round uint32, offers []offer) string {
	var nonce [8]byte
	_, _ = rand.Read(nonce[:]) // It cannot fail.
	// It takes the place of a callback's time, which is never negative.
	return seal(v, "form "+v.base+path, form{Nonce: -1 - int64(binary.BigEndian.Uint64(nonce[:])>>1), Round: round, Offers: offers})
}

// readForm returns the button with which the user sent a form of their own.
func (v *visit) readForm() (offer, error) {
	// The token would do. This also stops a site that has somehow read one.
	origins := http.NewCrossOriginProtection()
	if origins.AddTrustedOrigin(v.URL) != nil || origins.Check(v.r) != nil {
		return offer{}, staleForm
	}
	// This fails only where there is no connection to be slow.
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Now().Add(bodyTimeout))
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, MaxBody)
	if err := v.r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return offer{}, tooLarge
	} else if err != nil {
		return offer{}, badForm
	}
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Time{}) // or its passing would end the request
	f, ok := unseal[form](v, "form "+v.r.URL.Path, v.r.PostForm.Get("token"), sessionLife)
	if !ok {
		return offer{}, staleForm
	}
	chosen := slices.DeleteFunc(f.Offers, func(o offer) bool { return !slices.Contains(v.r.PostForm[o.Name], o.Value) })
	if len(chosen) != 1 {
		return offer{}, badForm
	}
	if v.posted = &f; len(v.comment()) > card.MaxText {
		return offer{}, longComment
	}
	return chosen[0], v.spendEffort()
}

func (v *visit) comment() string {
	text := strings.ToValidUTF8(v.r.PostForm.Get("comment"), "\ufffd")
	return strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\x00", "").Replace(text))
}

// once makes a command take effect a single time, however often its form is sent.
func (v *visit) once(o offer) store.Once {
	return store.Once{Key: "page" + strconv.FormatInt(v.posted.Nonce, 36) + strconv.Quote(o.Name+"="+o.Value), Lasts: sessionLife}
}

// news is what came of a move.
type news struct {
	Text string `json:"t"`
	Good bool   `json:"g,omitempty"`
}

// tell shows news on a page under the base. It is sealed, so that no link can put words there.
func (v *visit) tell(path string, n news) error {
	return v.redirect(http.StatusSeeOther, v.base+path+"?done="+seal(v, "news "+v.base+path, n))
}

func (v *visit) news() news {
	n, _ := unseal[news](v, "news "+v.r.URL.Path, v.r.URL.Query().Get("done"), newsLife)
	return n
}
