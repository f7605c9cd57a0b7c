package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// AppState is WeCom's last word on whether an app is disabled, which befalls one
// that is long unused.
type AppState struct {
	// At is WeCom's time for the word, in whole seconds.
	At       card.Time `cbor:"1,keyasint,omitempty" json:"at"`
	Disabled bool      `cbor:"2,keyasint,omitempty" json:"disabled"`
	// Warned says that it will be disabled, at DisableAt if WeCom said when.
	Warned    bool      `cbor:"3,keyasint,omitempty" json:"warned"`
	DisableAt card.Time `cbor:"4,keyasint,omitempty" json:"disable_at"`
}

// Then returns the state after word of next, which may have been overtaken.
func (s AppState) Then(next AppState) AppState {
	if next.At < s.At {
		return s
	}
	return next
}

// AppState returns the stored state of an app.
func (tx *Tx) AppState(app card.Destination) (s AppState) {
	tx.kv.Get(kv.Directory, tx.Directory(app).key(appStateLetter), &s)
	return s
}

// SetAppState stores an app's state, unless a later one is stored.
type SetAppState struct {
	App   card.Destination `cbor:"1,keyasint"`
	State AppState         `cbor:"2,keyasint"`
}

func (cmd SetAppState) apply(tx *Tx) Done {
	tx.kv.Put(kv.Directory, tx.Directory(cmd.App).key(appStateLetter), tx.AppState(cmd.App).Then(cmd.State))
	return Done{}
}
