package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// UpdateDirectory stores differences between a reading and the stored directory.
// A large reading takes several, so that no press waits long behind one. Its
// result is the state afterwards.
type UpdateDirectory struct {
	App card.Destination `cbor:"1,keyasint"`
	// Revision is the one that the differences are from. At any other, the
	// command is a repeat or a deposed leader's, and does nothing.
	Revision uint64 `cbor:"2,keyasint,omitempty"`

	Members     []Member     `cbor:"3,keyasint,omitempty"`
	Departments []Department `cbor:"4,keyasint,omitempty"`
	Tags        []Tag        `cbor:"5,keyasint,omitempty"`

	RemoveMembers     []string `cbor:"6,keyasint,omitempty"`
	RemoveDepartments []int64  `cbor:"7,keyasint,omitempty"`
	RemoveTags        []int64  `cbor:"8,keyasint,omitempty"`

	// Last ends a reading. Off says that the app has no directory from now on.
	Last bool `cbor:"9,keyasint,omitempty"`
	Off  bool `cbor:"10,keyasint,omitempty"`
	// Reading comes with the last command of one, whether it failed or not.
	Reading *Reading `cbor:"11,keyasint,omitempty"`
}

func (cmd UpdateDirectory) apply(tx *Tx) DirectoryState {
	d := tx.Directory(cmd.App)
	state := d.State()
	if state.Revision != cmd.Revision {
		return state
	}
	state.Revision++
	if len(cmd.Members)+len(cmd.Departments)+len(cmd.Tags)+len(cmd.RemoveMembers)+len(cmd.RemoveDepartments)+len(cmd.RemoveTags) > 0 {
		state.ChangedIn = state.Revision
	}
	for _, m := range cmd.Members {
		state.Active += d.replaceMember(m.ID, &m)
	}
	for _, user := range cmd.RemoveMembers {
		state.Active += d.replaceMember(user, nil)
	}
	for _, department := range cmd.Departments {
		d.replaceDepartment(department.ID, &department)
	}
	for _, id := range cmd.RemoveDepartments {
		d.replaceDepartment(id, nil)
	}
	for _, tag := range cmd.Tags {
		tx.kv.Put(kv.Directory, d.numbered(tagLetter, tag.ID), tag)
	}
	for _, id := range cmd.RemoveTags {
		tx.kv.Delete(kv.Directory, d.numbered(tagLetter, id))
	}
	wasRead := state.ReadAt != 0
	if cmd.Off {
		state.ReadAt = 0
	} else if cmd.Last {
		state.ReadAt = tx.now
	}
	if wasRead != (state.ReadAt != 0) { // Nobody is inactive while there is no directory.
		tx.total().reviewOpenCards()
	}
	if cmd.Reading != nil {
		d.record(*cmd.Reading)
	}
	tx.kv.Put(kv.Directory, d.key(stateLetter), state)
	return state
}

// replaceMember removes a person if next is nil. It returns the change in the
// number of active members.
func (d Directory) replaceMember(user string, next *Member) (gained int) {
	index := func(m Member, change func(kv.Bucket, kv.Key)) {
		for _, department := range append([]int64{everyone}, m.Departments...) {
			change(kv.Directory, d.numbered(activeLetter, department).Tail(card.UserKey(user)))
		}
	}
	old, known := d.Member(user)
	if old.Active {
		index(old, d.tx.kv.Delete)
		gained--
	}
	if next == nil {
		d.tx.kv.Delete(kv.Directory, d.memberKey(user))
	} else {
		d.tx.kv.Put(kv.Directory, d.memberKey(user), next)
	}
	active := next != nil && next.Active
	if active {
		index(*next, d.tx.kv.Mark)
		gained++
	}
	if wasInactive, isInactive := known && !old.Active, next != nil && !active; wasInactive != isInactive {
		d.tx.total().reviewOpenCards()
	}
	return gained
}

func (d Directory) replaceDepartment(id int64, next *Department) {
	childKey := func(of Department) kv.Key { return d.numbered(childLetter, of.Parent).Number(uint64(id)) }
	if old, known := d.Department(id); known {
		d.tx.kv.Delete(kv.Directory, childKey(old))
	}
	if next == nil {
		d.tx.kv.Delete(kv.Directory, d.numbered(departmentLetter, id))
		return
	}
	d.tx.kv.Put(kv.Directory, d.numbered(departmentLetter, id), next)
	d.tx.kv.Mark(kv.Directory, childKey(*next))
}
