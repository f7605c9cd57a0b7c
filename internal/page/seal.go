package page

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"dibs/internal/card"
)

// mac signs some texts for this app, and for this user if one is signed in.
func (v *visit) mac(secret, purpose, text string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "dibs page %q %q %q %q", v.channel, card.UserKey(v.user), purpose, text)
	return mac.Sum(nil)
}

func (v *visit) signed(purpose, text string, signature []byte) bool {
	return slices.ContainsFunc(v.Secrets, func(secret string) bool { return hmac.Equal(signature, v.mac(secret, purpose, text)) })
}

type sealed[T any] struct {
	At    int64 `json:"at"`
	Value T     `json:"v"`
}

// seal makes a token of a value, which a visitor can read but not change.
func seal[T any](v *visit, purpose string, value T) string {
	encoded, _ := json.Marshal(sealed[T]{time.Now().Unix(), value}) // Ours always encode.
	text := base64.RawURLEncoding.EncodeToString(encoded)
	return text + "." + base64.RawURLEncoding.EncodeToString(v.mac(v.Secrets[0], purpose, text))
}

// unseal fails for a token that is not ours, is another's, has another purpose, or is older than life.
func unseal[T any](v *visit, purpose, token string, life time.Duration) (value T, ok bool) {
	text, tail, _ := strings.Cut(token, ".")
	signature, err := base64.RawURLEncoding.Strict().DecodeString(tail)
	if err != nil || !v.signed(purpose, text, signature) {
		return value, false
	}
	var s sealed[T]
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(encoded, &s) != nil || time.Since(time.Unix(s.At, 0)) > life {
		return value, false
	}
	return s.Value, true
}
