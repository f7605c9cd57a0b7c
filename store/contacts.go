package store

import (
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

const (
	// ContactsKept is how long the answer about a mobile or an email is stored.
	ContactsKept = 30 * 24 * time.Hour
	// missesCounted outlasts the day for which WeCom is taken to count them.
	missesCounted = 25 * time.Hour
	// settledWithin is when a reservation is taken for that of a node that died.
	settledWithin = time.Minute
	// contactsForgotten is more than one command adds.
	contactsForgotten = 500
)

// Contact is what WeCom said of a mobile or an email.
type Contact struct {
	// Digest stands for the mobile or the email, under a key that is not stored.
	Digest []byte `cbor:"1,keyasint"`
	// User is empty for a miss.
	User string `cbor:"2,keyasint,omitempty"`
	// Personal is set for an email that is not the person's company mailbox.
	Personal bool      `cbor:"3,keyasint,omitempty"`
	At       card.Time `cbor:"4,keyasint,omitempty"`
	// Generation is the directory's, before WeCom was asked.
	Generation uint64 `cbor:"5,keyasint,omitempty"`
}

// Generation rises whenever the directory changes, or someone asks for it to be read.
func (d Directory) Generation() uint64 { return d.State().ChangedIn + d.Readings().Requests }

// Contact looks up the answer about a mobile or an email.
func (d Directory) Contact(digest []byte) (c Contact, ok bool) {
	ok = d.tx.kv.Get(kv.Directory, d.key(contactLetter).Bytes(digest), &c)
	return c, ok
}

func (d Directory) contactAgeKey(c Contact) kv.Key {
	return d.key(contactAgeLetter).Number(uint64(c.At)).Bytes(c.Digest)
}

func (d Directory) putContact(c Contact) {
	if old, ok := d.Contact(c.Digest); ok {
		d.tx.kv.Delete(kv.Directory, d.contactAgeKey(old))
	}
	c.At = d.tx.now
	d.tx.kv.Put(kv.Directory, d.key(contactLetter).Bytes(c.Digest), c)
	d.tx.kv.Mark(kv.Directory, d.contactAgeKey(c))
}

func (d Directory) forgetOldContacts() {
	prefix, old := d.key(contactAgeLetter), dueBy(d.tx.now.Add(-ContactsKept))
	for _, k := range d.tx.kv.Keys(kv.Directory, prefix, contactsForgotten, func(k kv.Key) bool { return old(k[len(prefix):]) }) {
		d.tx.kv.Delete(kv.Directory, k)
		d.tx.kv.Delete(kv.Directory, d.key(contactLetter).Bytes(k[len(prefix)+8:]))
	}
}

// Budget names the misses that WeCom counts together: those of one call, by all
// the apps of a company.
type Budget struct {
	Corp string `cbor:"1,keyasint"`
	Call string `cbor:"2,keyasint"`
}

// charge is misses that were made or, while it is open, may be.
type charge struct {
	ID     string    `cbor:"1,keyasint"`
	At     card.Time `cbor:"2,keyasint"`
	Misses int       `cbor:"3,keyasint"`
	Open   bool      `cbor:"4,keyasint,omitempty"`
}

func (b Budget) key() kv.Key { return kv.NewKey().Text("corp:" + b.Corp).Text(b.Call) }

// charges returns those that still count, oldest first.
func (tx *Tx) charges(b Budget) (all []charge) {
	tx.kv.Get(kv.Directory, b.key(), &all)
	return slices.DeleteFunc(all, func(c charge) bool { return c.At.Add(missesCounted) <= tx.now })
}

// ReserveMisses comes before any look-up of a mobile or an email. What it grants
// counts as missed until SettleMisses says otherwise, so that neither a crash nor
// a race between nodes can overdraw the budget.
type ReserveMisses struct {
	Budget Budget `cbor:"1,keyasint"`
	ID     string `cbor:"2,keyasint"`
	Want   int    `cbor:"3,keyasint"`
	Limit  int    `cbor:"4,keyasint"`
}

// Reserved is the result of ReserveMisses.
type Reserved struct {
	Misses int `cbor:"1,keyasint,omitempty"`
	// SpentUntil is set if there are none to be had, even by waiting for others to settle.
	SpentUntil card.Time `cbor:"2,keyasint,omitempty"`
}

func (cmd ReserveMisses) apply(tx *Tx) Reserved {
	charges, left, unsettled := tx.charges(cmd.Budget), cmd.Limit, false
	for _, c := range charges {
		if c.ID == cmd.ID {
			return Reserved{Misses: c.Misses}
		}
		left -= c.Misses
		unsettled = unsettled || c.Open && tx.now < c.At.Add(settledWithin)
	}
	if left > 0 {
		// Half at most, so that one request cannot spend it all.
		granted := min(cmd.Want, (left+1)/2)
		tx.kv.Put(kv.Directory, cmd.Budget.key(), append(charges, charge{cmd.ID, tx.now, granted, true}))
		return Reserved{Misses: granted}
	}
	for _, c := range charges {
		if left += c.Misses; left > 0 && !unsettled {
			return Reserved{SpentUntil: c.At.Add(missesCounted)}
		}
	}
	return Reserved{}
}

// SettleMisses ends a reservation, and stores the answers that were had under it.
type SettleMisses struct {
	Budget   Budget           `cbor:"1,keyasint"`
	ID       string           `cbor:"2,keyasint"`
	Misses   int              `cbor:"3,keyasint,omitempty"`
	App      card.Destination `cbor:"4,keyasint"`
	Contacts []Contact        `cbor:"5,keyasint,omitempty"`
}

func (cmd SettleMisses) apply(tx *Tx) Done {
	charges := slices.DeleteFunc(tx.charges(cmd.Budget), func(c charge) bool { return c.ID == cmd.ID })
	if cmd.Misses > 0 {
		charges = append(charges, charge{ID: cmd.ID, At: tx.now, Misses: cmd.Misses})
	}
	tx.kv.Put(kv.Directory, cmd.Budget.key(), charges)
	d := tx.Directory(cmd.App)
	d.forgetOldContacts()
	for _, c := range cmd.Contacts {
		d.putContact(c)
	}
	return Done{}
}
