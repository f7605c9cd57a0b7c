package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// KeyDigests lets nodes compare an app's keys without showing them.
type KeyDigests struct {
	Held []string `json:"held"`
	// Used is the one that last verified a callback, if any has.
	Used string `json:"used"`
}

// signer is all that a callback must match to be opened.
type signer struct {
	Key
	corpID string
}

func (s signer) digest(salt []byte) string {
	mac := hmac.New(sha256.New, salt)
	fmt.Fprintf(mac, "%q %q %q", s.corpID, s.Token, s.AESKey)
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// KeyDigests takes a salt that is made for one comparison, and never shown.
func (h *Handler) KeyDigests(name string, salt []byte) (digests KeyDigests) {
	a := h.app(name)
	if a == nil {
		return digests
	}
	for _, s := range a.signers {
		digests.Held = append(digests.Held, s.digest(salt))
	}
	if used := a.usedSigner.Load(); used != nil {
		digests.Used = used.digest(salt)
	}
	return digests
}
