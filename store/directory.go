package store

import (
	"iter"
	"slices"

	"dibs/internal/card"
	"dibs/store/kv"
)

// An app's directory lies in kv.Directory, under the app and one of these letters.
// A company's budgets of misses lie there too, under Budget.key.
const (
	stateLetter      = 's' // → DirectoryState
	memberLetter     = 'u' // user → Member
	departmentLetter = 'd' // department → Department
	tagLetter        = 't' // tag → Tag
	activeLetter     = 'a' // department, user; only active members
	childLetter      = 'c' // parent, department
	readingsLetter   = 'r' // → Readings
	appStateLetter   = 'e' // → AppState
	contactLetter    = 'm' // digest → Contact
	contactAgeLetter = 'o' // looked up at, digest
)

// everyone is the department that holds every active member.
const everyone = 0

// DirectoryState says how an app's directory stands.
type DirectoryState struct {
	// Revision rises with each UpdateDirectory.
	Revision uint64 `cbor:"1,keyasint,omitempty"`
	// ChangedIn is the last Revision that changed a record.
	ChangedIn uint64 `cbor:"2,keyasint,omitempty"`
	// ReadAt is when the last whole reading was stored. While it is zero, the app has no directory.
	ReadAt card.Time `cbor:"3,keyasint,omitempty"`
	// Active counts the members who can get a card.
	Active int `cbor:"4,keyasint,omitempty"`
}

// Member is a person in an app's range, or who once was.
type Member struct {
	ID   string `cbor:"1,keyasint"`
	Name string `cbor:"2,keyasint,omitempty"`
	// Active is false for someone who is disabled, not activated, or gone.
	Active bool `cbor:"3,keyasint,omitempty"`
	// Departments begins with the main one.
	Departments []int64 `cbor:"4,keyasint,omitempty"`
	Leader      string  `cbor:"5,keyasint,omitempty"`
	// GoneAt is when a reading first lacked them. Old cards still need their name.
	GoneAt card.Time `cbor:"6,keyasint,omitempty"`
}

// Department is a node of the company's tree, whose parent may be hidden.
type Department struct {
	ID      int64    `cbor:"1,keyasint"`
	Name    string   `cbor:"2,keyasint,omitempty"`
	Parent  int64    `cbor:"3,keyasint,omitempty"`
	Leaders []string `cbor:"4,keyasint,omitempty"`
}

// Tag holds people and whole departments.
type Tag struct {
	ID          int64    `cbor:"1,keyasint"`
	Name        string   `cbor:"2,keyasint,omitempty"`
	Users       []string `cbor:"3,keyasint,omitempty"`
	Departments []int64  `cbor:"4,keyasint,omitempty"`
}

// Directory is one app's people, as a transaction sees them.
type Directory struct {
	tx  *Tx
	app card.Destination
}

// Directory returns an app's directory, which is empty until it has been read.
func (tx *Tx) Directory(app card.Destination) Directory { return Directory{tx, app} }

func (d Directory) key(letter byte) kv.Key { return append(kv.NewKey().Text(string(d.app)), letter) }

func (d Directory) memberKey(user string) kv.Key { return d.key(memberLetter).Tail(card.UserKey(user)) }

func (d Directory) numbered(letter byte, id int64) kv.Key { return d.key(letter).Number(uint64(id)) }

// State returns how the directory stands.
func (d Directory) State() (s DirectoryState) {
	d.tx.kv.Get(kv.Directory, d.key(stateLetter), &s)
	return s
}

// Read reports whether a whole reading is stored.
func (d Directory) Read() bool { return d.State().ReadAt != 0 }

// Member looks a person up, in any spelling.
func (d Directory) Member(user string) (m Member, ok bool) {
	ok = d.tx.kv.Get(kv.Directory, d.memberKey(user), &m)
	return m, ok
}

// Member is Directory.Member outside a transaction. All the losers of a race ask for
// one name, so it is read once between two commits.
func (s *Store) Member(app card.Destination, user string) (m Member, ok bool) {
	key, known := [2]string{string(app), user}, &s.latest.Load().members
	if found, ok := known.Load(key); ok {
		return found.(Member), true
	}
	_ = s.View(func(tx *Tx) error { // A store that cannot be read stops the node.
		if m, ok = tx.Directory(app).Member(user); ok {
			known.Store(key, m)
		}
		return nil
	})
	return m, ok
}

// Department looks a department up.
func (d Directory) Department(id int64) (department Department, ok bool) {
	ok = d.tx.kv.Get(kv.Directory, d.numbered(departmentLetter, id), &department)
	return department, ok
}

// Tag looks a tag up.
func (d Directory) Tag(id int64) (tag Tag, ok bool) {
	ok = d.tx.kv.Get(kv.Directory, d.numbered(tagLetter, id), &tag)
	return tag, ok
}

// Members yields the people after a user, in the order of their card.UserKey.
func (d Directory) Members(after string) iter.Seq[Member] {
	return values(kv.Records[Member](d.tx.kv, kv.Directory, d.key(memberLetter), append(d.memberKey(after), 0)))
}

// Departments yields them in the order of their ids.
func (d Directory) Departments() iter.Seq[Department] {
	return values(kv.Records[Department](d.tx.kv, kv.Directory, d.key(departmentLetter), nil))
}

// Tags yields them in the order of their ids.
func (d Directory) Tags() iter.Seq[Tag] {
	return values(kv.Records[Tag](d.tx.kv, kv.Directory, d.key(tagLetter), nil))
}

func values[K, V any](pairs iter.Seq2[K, V]) iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, v := range pairs {
			if !yield(v) {
				return
			}
		}
	}
}

// Active reports whether the directory has user as someone who can get a card.
func (d Directory) Active(user string) bool {
	return d.tx.kv.Has(kv.Directory, d.numbered(activeLetter, everyone).Tail(card.UserKey(user)))
}

// Inactive is not the opposite of Active: it is false for a stranger, who may
// have joined since the last reading.
func (d Directory) Inactive(user string) bool { return !d.Active(user) && d.has(user) }

func (d Directory) has(user string) bool { return d.tx.kv.Has(kv.Directory, d.memberKey(user)) }

// lists reports whether the directory has all of an audience's groups.
func (d Directory) lists(to card.Audience) bool {
	lacks := func(letter byte) func(int64) bool {
		return func(id int64) bool { return !d.tx.kv.Has(kv.Directory, d.numbered(letter, id)) }
	}
	return d.Read() && !slices.ContainsFunc(to.Departments, lacks(departmentLetter)) && !slices.ContainsFunc(to.Tags, lacks(tagLetter))
}

// expand returns the card.UserKey of each active member of an audience's groups,
// in order. It fails if the directory lacks any of the groups.
func (d Directory) expand(to card.Audience) (keys []string, known bool) {
	if !d.lists(to) {
		return nil, false
	}
	departments := slices.Clone(to.Departments)
	for _, id := range to.Tags {
		tag, _ := d.Tag(id)
		departments = append(departments, tag.Departments...)
		for _, user := range tag.Users {
			if d.Active(user) {
				keys = append(keys, card.UserKey(user))
			}
		}
	}
	if departments = d.withDescendants(departments); to.Everyone {
		departments = []int64{everyone}
	}
	for _, id := range departments {
		prefix := d.numbered(activeLetter, id)
		for k := range d.tx.kv.Scan(kv.Directory, prefix, nil) {
			keys = append(keys, string(k[len(prefix):]))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), true
}

// withDescendants takes each department once, which also ends a cycle.
func (d Directory) withDescendants(next []int64) (all []int64) {
	seen := map[int64]bool{}
	for ; len(next) > 0; next = next[1:] {
		if id := next[0]; !seen[id] {
			seen[id], all = true, append(all, id)
			for k := range d.tx.kv.Scan(kv.Directory, d.numbered(childLetter, id), nil) {
				next = append(next, int64(k.LastNumber()))
			}
		}
	}
	return all
}
