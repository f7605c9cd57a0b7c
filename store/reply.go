package store

import (
	"dibs/internal/card"
	"dibs/internal/rota"
)

// Reply is the result of a command that an API client asked for.
type Reply struct {
	Refusal *Refusal `cbor:"1,keyasint,omitempty"`
	// Card is the card as the command left it.
	Card *Detail `cbor:"2,keyasint,omitempty"`
	// Created is set if the command made Card.
	Created bool `cbor:"3,keyasint,omitempty"`
	// Jobs counts the jobs that a Control changed, and More is set if it
	// stopped at its limit and should be given again, under another Once.
	Jobs int  `cbor:"4,keyasint,omitempty"`
	More bool `cbor:"5,keyasint,omitempty"`
	// Override is the one that the command added.
	Override *rota.Override `cbor:"10,keyasint,omitempty" since:"2"`
}

// Refusal says why a command changed nothing. Format 1 has only the words, and
// later formats only the cause.
type Refusal struct {
	Kind    RefusalKind   `cbor:"1,keyasint"`
	Message string        `cbor:"2,keyasint,omitempty"`
	Cause   *card.Refusal `cbor:"3,keyasint,omitempty" since:"2"`
}

// RefusalKind sorts refusals by what the client should do.
type RefusalKind string

// The kinds of refusal.
const (
	NotFound  RefusalKind = "not_found"
	Conflict  RefusalKind = "conflict"   // not in this state
	KeyReused RefusalKind = "key_reused" // the same Once.Key with another fingerprint
	Busy      RefusalKind = "busy"       // the backlog is full, or the command is outdated; not remembered
	Unfit     RefusalKind = "unfit"      // not with these people; not remembered
)

func (tx *Tx) refuse(kind RefusalKind, cause card.Refusal) Reply {
	if tx.Format() == 1 {
		return Reply{Refusal: &Refusal{Kind: kind, Message: cause.TextAtFormat1()}}
	}
	return Reply{Refusal: &Refusal{Kind: kind, Cause: &cause}}
}
