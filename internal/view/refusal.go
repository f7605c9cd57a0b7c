package view

import "dibs/store"

// Refusal words why a command changed nothing, and what to do about it.
func Refusal(refusal *store.Refusal) string {
	if refusal.Cause == nil {
		return refusal.Message
	}
	return refusal.Cause.TextAtFormat1()
}
