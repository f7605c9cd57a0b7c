package store

import (
	"crypto/sha256"
	"slices"
	"strings"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Press is one callback or click. Deliveries that agree in all but Code are one
// press: the first counts, and the others get its verdict.
type Press struct {
	Channel card.Destination `cbor:"1,keyasint"`
	Task    string           `cbor:"2,keyasint"`
	User    string           `cbor:"3,keyasint"`
	// CreateTime is WeCom's own stamp, in seconds.
	CreateTime int64            `cbor:"4,keyasint"`
	Key        string           `cbor:"5,keyasint"`
	Menu       bool             `cbor:"6,keyasint,omitempty"`
	Selections []card.Selection `cbor:"7,keyasint,omitempty"`
	// Code is the response code that came with this delivery.
	Code string `cbor:"8,keyasint,omitempty"`
	// Directory is the app that can decrypt User, if that is encrypted.
	Directory card.Destination `cbor:"9,keyasint,omitempty"`
	// Adopt is set if Task is another system's, and is ours to arbitrate.
	Adopt *Adopt `cbor:"10,keyasint,omitempty"`
	// Page is set for a move on the personal page, which is made on no message.
	Page *PageMove `cbor:"11,keyasint,omitempty" since:"2"`
}

// PageMove is what a move on the personal page adds to a press.
type PageMove struct {
	// Step is the one that the page showed.
	Step    int    `cbor:"1,keyasint,omitempty"`
	Comment string `cbor:"2,keyasint,omitempty"`
}

// Adopt describes the card to make at the first press of another system's task.
type Adopt struct {
	ID      card.ID          `cbor:"1,keyasint"`
	Backend string           `cbor:"2,keyasint,omitempty"`
	Hears   []card.EventType `cbor:"3,keyasint,omitempty"`
}

// Pressed is the result of a Press.
type Pressed struct {
	Verdict card.Verdict `cbor:"1,keyasint"`
	// Card is the card as the press left it. It is nil if the verdict is
	// VerdictGone or VerdictPaused.
	Card   *card.Card `cbor:"2,keyasint,omitempty"`
	Repeat bool       `cbor:"3,keyasint,omitempty"`
	// Note is set if the press was on a note about the card.
	Note bool `cbor:"4,keyasint,omitempty"`
	// Behind is set if other copies of the pressed message may be outdated.
	Behind bool `cbor:"5,keyasint,omitempty"`
	// Chose is what the presser selected with their press that counted in this round.
	Chose []card.Selection `cbor:"6,keyasint,omitempty" since:"2"`
}

type pressReceipt struct {
	_       struct{} `cbor:",toarray"`
	Verdict card.Verdict
	Round   uint32
}

func (cmd Press) apply(tx *Tx) Pressed {
	c, n, verdict := cmd.find(tx)
	if c == nil {
		return Pressed{Verdict: verdict}
	}
	if cmd.Page != nil {
		return cmd.onPage(tx, c)
	}
	s := c.send(n)
	result := Pressed{Verdict: card.VerdictRefreshed, Note: s.Send.Note}
	version, codes := c.Status.Version, len(s.Send.Codes)
	if !s.Send.Note || c.card().OnNote(cmd.Key) {
		result.Verdict, result.Repeat = cmd.judge(tx, c, PageMove{Step: s.Send.Step})
	}

	if result.Verdict == card.VerdictTooLate && s.Send.NameRedrawAt == 0 && c.lacksWinnersName() {
		s.Send.RedrawForName(tx.now)
	}
	s.Send.Pressed(s.Send.Shows(c.card()), cmd.Code, tx.now)
	if c.Status.Version != version {
		c.messages().planRedraws()
	} else if s.Redraw == 0 || len(s.Send.Codes) != codes {
		c.messages().planRedraw(n, card.RedrawWindow)
	}
	result.Chose = c.chosenBy(cmd.User)
	shown := s.Send.Shows(c.shown())
	result.Card, result.Behind = &shown, s.Send.Behind(shown)
	return result
}

func (cmd Press) onPage(tx *Tx, c *loadedCard) (result Pressed) {
	version := c.Status.Version
	if result.Verdict, result.Repeat = cmd.judge(tx, c, *cmd.Page); c.Status.Version != version {
		c.messages().planRedraws()
	}
	result.Card = new(c.shown())
	return result
}

func (c *loadedCard) chosenBy(user string) []card.Selection {
	if len(c.spec.Questions) == 0 || c.tx.Format() < 2 {
		return nil
	}
	if p, _ := c.people().get(user); p.Answer != nil && p.Answer.Round == c.Status.Round {
		return p.Answer.Selections
	}
	return nil
}

// lacksWinnersName reports whether a reply may have to show a winner's id.
func (c *loadedCard) lacksWinnersName() bool {
	winners := c.Status.Winners
	return slices.ContainsFunc(winners[:min(len(winners), card.NamesShown)], func(user string) bool { return !c.directory().has(user) })
}

// find returns the pressed card and send, or the verdict if there is none.
func (cmd Press) find(tx *Tx) (c *loadedCard, send int, verdict card.Verdict) {
	if cmd.Adopt != nil {
		return cmd.adopt(tx)
	}
	id, send, ok := card.ParseTaskID(cmd.Task)
	if ok {
		c = tx.load(id)
	}
	if c == nil || c.spec.Channel != cmd.Channel || send >= c.Sends {
		return nil, 0, card.VerdictGone
	}
	return tx.edit(id), send, ""
}

func (cmd Press) adopt(tx *Tx) (c *loadedCard, send int, verdict card.Verdict) {
	k := kv.NewKey().Text(string(cmd.Channel)).Tail(cmd.Task)
	if id := tx.kv.Raw(kv.Foreign, k); id != nil {
		return tx.edit(card.ID(id)), 0, card.VerdictGone // the verdict counts if the card was purged
	}
	if tx.Queue.State(card.Adoption).Paused {
		return nil, 0, card.VerdictPaused
	}
	id := cmd.Adopt.ID
	tx.kv.PutRaw(kv.Foreign, k, id[:])
	c = tx.draft(id, &card.Spec{
		Channel: cmd.Channel, Rule: card.RuleClaim, ForeignTask: cmd.Task, Ref: cmd.Task,
		Backend: cmd.Adopt.Backend, Hears: cmd.Adopt.Hears,
	}).insert()
	c.Status.Public, c.Sends = true, 1
	c.send(0).Send = card.Send{Delivery: card.Accepted, Drawn: c.Status.Version}
	return c, 0, ""
}

func (cmd Press) judge(tx *Tx, c *loadedCard, on PageMove) (verdict card.Verdict, repeat bool) {
	k := cmd.receiptKey(c.id)
	var receipt pressReceipt
	if tx.kv.Get(kv.Presses, k, &receipt) {
		if receipt.Round != c.Status.Round {
			return card.VerdictRefreshed, true
		}
		return receipt.Verdict, true
	}

	c.useAlias(cmd.User)
	real, identified := c.alias(cmd.User)
	if !identified && cmd.Directory != "" {
		real, c.Directory = "", cmd.Directory
		c.enqueue(cmd.Directory, &IdentifyJob{Lookup: Lookup{Unidentified: []string{cmd.User}, Directory: cmd.Directory}})
	}
	press := card.Press{User: cmd.User, RealUser: real, Key: cmd.Key, Menu: cmd.Menu, Selections: cmd.Selections, Step: on.Step, Comment: on.Comment}
	next, effects := card.Decide(c.card(), press, world{c})
	c.store(next, effects)
	if effects.Verdict.InVain() && tx.Format() >= 2 {
		c.indexLatecomer(cmd.User)
	}
	tx.kv.Put(kv.Presses, k, pressReceipt{Verdict: effects.Verdict, Round: c.Status.Round})
	return effects.Verdict, false
}

// receiptKey lies under the card, so that a press is remembered for as long as
// its card, and a burst writes to neighbouring pages.
func (cmd Press) receiptKey(id card.ID) kv.Key {
	identity := make(kv.Key, 0, 128).Text(card.UserKey(cmd.Task)).Text(card.UserKey(cmd.User)).Number(uint64(cmd.CreateTime)).Text(cmd.Key)
	if cmd.Menu {
		identity = identity.Text("menu")
	}
	byQuestion := func(a, b card.Selection) int { return strings.Compare(a.Question, b.Question) }
	for _, s := range slices.SortedFunc(slices.Values(cmd.Selections), byQuestion) {
		identity = identity.Text(s.Question).Number(uint64(len(s.Options)))
		for _, option := range slices.Sorted(slices.Values(s.Options)) {
			identity = identity.Text(option)
		}
	}
	digest := sha256.Sum256(identity)
	return cardKey(id).Bytes(digest[:12])
}
