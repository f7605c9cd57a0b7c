package webhook

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"dibs/internal/card"
	"dibs/internal/wecom"
)

// Settings says whose callbacks are taken.
type Settings struct {
	// Apps are by the name in their callback's path.
	Apps map[string]App
}

// App is the callback side of a self-built app.
type App struct {
	CorpID  string
	AgentID int64
	// Keys are all valid: the current pair and, during a rotation, the old one.
	Keys []Key
	// ForwardURL, if set, gets every callback that is not ours.
	ForwardURL string
	Adopt      *Adopt
}

// Key is the Token and EncodingAESKey of an app's callback page.
type Key struct{ Token, AESKey string }

// Adopt says which of another system's cards to arbitrate.
type Adopt struct {
	// Keys are those of the buttons that claim.
	Keys       []string
	TaskPrefix string
	// Backend, if set, is told of the events in Hears.
	Backend string
	Hears   []card.EventType
}

func (a *Adopt) covers(p wecom.Press) bool {
	return a != nil && !p.Menu && strings.HasPrefix(p.TaskID, a.TaskPrefix) && slices.Contains(a.Keys, p.Key)
}

// app is an App made ready.
type app struct {
	App
	name    string
	channel card.Destination
	ciphers []*wecom.Cipher
	signers []signer // of the ciphers
	forward *url.URL
	// These outlive a reload. heardAt is in Unix milliseconds.
	heardAt    *atomic.Int64
	usedSigner *atomic.Pointer[signer]
}

func newApp(name string, settings App) (*app, error) {
	a := &app{App: settings, name: name, channel: card.App.Named(name), heardAt: new(atomic.Int64), usedSigner: new(atomic.Pointer[signer])}
	if len(settings.Keys) == 0 {
		return nil, errors.New("token and aes_key are required")
	}
	for _, key := range settings.Keys {
		cipher, err := wecom.NewCipher(key.Token, key.AESKey, settings.CorpID)
		if err != nil {
			return nil, err
		}
		a.ciphers, a.signers = append(a.ciphers, cipher), append(a.signers, signer{key, settings.CorpID})
	}
	if settings.ForwardURL != "" {
		var err error
		if a.forward, err = url.Parse(settings.ForwardURL); err != nil || a.forward.Host == "" {
			// Not err: it would quote the URL's password.
			return nil, errors.New("forward_url must be a URL such as http://old-handler.example.com/wecom")
		}
	}
	return a, nil
}

// open tries each key. It returns the cipher that worked, since the reply must
// use the same.
func (a *app) open(sig wecom.Signature, ciphertext []byte) ([]byte, *wecom.Cipher, error) {
	closest := wecom.ErrSignature
	for i, cipher := range a.ciphers {
		message, err := cipher.Open(sig, ciphertext)
		if err == nil {
			a.usedSigner.Store(&a.signers[i])
			return message, cipher, nil
		}
		if !errors.Is(err, wecom.ErrSignature) && !errors.Is(closest, wecom.ErrReceiver) {
			closest = err
		}
	}
	return nil, nil, closest
}

// Reload applies all of the settings or none. Callbacks in flight finish on the
// old ones.
func (h *Handler) Reload(settings Settings) error {
	apps := make(map[string]*app, len(settings.Apps))
	for name, s := range settings.Apps {
		a, err := newApp(name, s)
		if err != nil {
			return fmt.Errorf("apps.%s: %w", name, err)
		}
		if old := h.app(name); old != nil {
			a.heardAt, a.usedSigner = old.heardAt, old.usedSigner
		}
		apps[name] = a
	}
	h.apps.Store(&apps)
	return nil
}

func (h *Handler) app(name string) *app { return (*h.apps.Load())[name] }
