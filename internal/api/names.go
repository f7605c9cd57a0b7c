package api

import (
	"dibs/internal/card"
	"dibs/store"
)

// nameOf is a person's name if this node knows it, and otherwise empty. Asking
// starts a look-up, so a later answer may have it. It opens a transaction, so
// inside one use nameIn.
func (s *Server) nameOf(spec *card.Spec, user string) string {
	return onlyName(user, s.node.Namer(spec.Channel).Name)
}

func (s *Server) nameIn(tx *store.Tx, spec *card.Spec, user string) string {
	return onlyName(user, func(user string) string { return s.node.Namer(spec.Channel).NameIn(tx, user) })
}

func onlyName(user string, nameOrID func(user string) string) string {
	if user == "" {
		return ""
	}
	if name := nameOrID(user); name != user {
		return name
	}
	return ""
}
