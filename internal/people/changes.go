package people

import (
	"maps"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

const (
	// DepartedKept is how long someone who has gone stays, for their name on old cards.
	DepartedKept = 90 * 24 * time.Hour
	// recordsACommand keeps a command, and so the presses behind it, short.
	recordsACommand = 250
	// idsARecord is how many ids in a list cost about as much as a record.
	idsARecord = 20
)

// changes is the commands that bring a stored directory up to date. There is
// always one, even with nothing in it.
type changes struct {
	commands []store.UpdateDirectory
	records  int // in the last
}

func newChanges() *changes { return &changes{commands: make([]store.UpdateDirectory, 1)} }

// next returns the command in which to put a record that lists so many ids.
func (c *changes) next(ids int) *store.UpdateDirectory {
	records := 1 + ids/idsARecord
	if c.records > 0 && c.records+records > recordsACommand {
		c.commands, c.records = append(c.commands, store.UpdateDirectory{}), 0
	}
	c.records += records
	return c.last()
}

func (c *changes) last() *store.UpdateDirectory { return &c.commands[len(c.commands)-1] }

// missing lists the active members whom the reading lacks.
func (r *reading) missing(stored store.Directory) (users []string) {
	for m := range stored.Members("") {
		if m.Active && !r.has(m.ID) {
			users = append(users, m.ID)
		}
	}
	return users
}

// changes adds before it removes, so that a card made between two commands misses nobody.
func (r *reading) changes(stored store.Directory, now card.Time) *changes {
	c := newChanges()
	for _, id := range slices.Sorted(maps.Keys(r.departments)) {
		d := r.departments[id]
		if old, ok := stored.Department(id); !ok || old.Name != d.Name || old.Parent != d.Parent || !slices.Equal(old.Leaders, d.Leaders) {
			next := c.next(len(d.Leaders))
			next.Departments = append(next.Departments, d)
		}
	}
	r.changeMembers(c, stored, now)
	for _, id := range r.tagsAsked {
		old, was := stored.Tag(id)
		tag, is := r.tags[id]
		if is && (!was || old.Name != tag.Name || !slices.Equal(old.Users, tag.Users) || !slices.Equal(old.Departments, tag.Departments)) {
			next := c.next(len(tag.Users) + len(tag.Departments))
			next.Tags = append(next.Tags, tag)
		} else if was && !is {
			c.removeTag(id)
		}
	}
	for d := range stored.Departments() {
		if r.departments[d.ID].ID == 0 {
			c.removeDepartment(d.ID)
		}
	}
	c.last().Last = true
	return c
}

func (r *reading) changeMembers(c *changes, stored store.Directory, now card.Time) {
	for _, key := range slices.Sorted(maps.Keys(r.members)) {
		if old, _ := stored.Member(key); !sameMember(old, *r.members[key]) {
			c.putMember(*r.members[key])
		}
	}
	for m := range stored.Members("") {
		switch {
		case r.has(m.ID):
		case m.GoneAt == 0:
			m.Active, m.GoneAt = false, now
			c.putMember(m)
		case m.GoneAt.Add(DepartedKept) <= now:
			c.removeMember(m.ID)
		}
	}
}

func sameMember(a, b store.Member) bool {
	return a.ID == b.ID && a.Name == b.Name && a.Active == b.Active && a.Leader == b.Leader && a.GoneAt == b.GoneAt &&
		slices.Equal(a.Departments, b.Departments)
}

// removal first takes the directory out of use, and then removes its records.
func removal(stored store.Directory) *changes {
	c := newChanges()
	c.last().Off = true
	for tag := range stored.Tags() {
		c.removeTag(tag.ID)
	}
	for d := range stored.Departments() {
		c.removeDepartment(d.ID)
	}
	for m := range stored.Members("") {
		c.removeMember(m.ID)
	}
	return c
}

func (c *changes) putMember(m store.Member) {
	next := c.next(len(m.Departments))
	next.Members = append(next.Members, m)
}

func (c *changes) removeMember(user string) {
	next := c.next(0)
	next.RemoveMembers = append(next.RemoveMembers, user)
}

func (c *changes) removeDepartment(id int64) {
	next := c.next(0)
	next.RemoveDepartments = append(next.RemoveDepartments, id)
}

func (c *changes) removeTag(id int64) {
	next := c.next(0)
	next.RemoveTags = append(next.RemoveTags, id)
}
