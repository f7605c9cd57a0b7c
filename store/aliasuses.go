package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// An alias lasts as long as some card that its person has pressed. One that was learned
// at format 1 stays for good, since nothing says which cards need it.

func aliasUseKey(id card.ID) kv.Key { return kv.NewKey().Text("card").Bytes(id[:]) }

func aliasCountKey(alias kv.Key) kv.Key { return kv.NewKey().Text("count").Bytes(alias) }

// useAlias records that the card needs a presser's alias, whether or not that is known yet.
func (c *loadedCard) useAlias(user string) {
	if !c.spec.InChat() || c.tx.Format() < 2 {
		return
	}
	file, alias := c.tx.kv, aliasKey(c.spec.Channel, user)
	use := aliasUseKey(c.id).Bytes(alias)
	if file.Has(kv.AliasUses, use) {
		return
	}
	var cards int
	if !file.Get(kv.AliasUses, aliasCountKey(alias), &cards) && file.Has(kv.Aliases, alias) {
		cards = 1 // for those of format 1
	}
	file.Mark(kv.AliasUses, use)
	file.Put(kv.AliasUses, aliasCountKey(alias), cards+1)
}

// releaseAliases undoes up to limit uses by a purged card, and returns how many.
func (tx *Tx) releaseAliases(id card.ID, limit int) int {
	prefix := aliasUseKey(id)
	uses := tx.kv.Keys(kv.AliasUses, prefix, limit, nil)
	for _, use := range uses {
		tx.kv.Delete(kv.AliasUses, use)
		alias := use[len(prefix):]
		var cards int
		if tx.kv.Get(kv.AliasUses, aliasCountKey(alias), &cards); cards > 1 {
			tx.kv.Put(kv.AliasUses, aliasCountKey(alias), cards-1)
		} else {
			tx.kv.Delete(kv.AliasUses, aliasCountKey(alias))
			tx.kv.Delete(kv.Aliases, alias)
		}
	}
	return len(uses)
}
