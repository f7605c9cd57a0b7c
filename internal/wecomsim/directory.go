package wecomsim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// RootDepartment is the top of the tree.
const RootDepartment = 1

// Department is a node of the company's tree. Its members are the users who
// name it. One that is named but never added lies under the root.
type Department struct {
	ID      int
	Parent  int    // the root, if zero
	Name    string // 部门 and the ID, if empty
	Leaders []string
	Order   int
}

// Tag holds whole departments, and the users who name it.
type Tag struct {
	ID          int
	Name        string // 标签 and the ID, if empty
	Departments []int
}

// A person is an index into directory.users.
type person int32

// An account outlives its removal, because the cards on its phone do.
type account struct {
	User
	removed bool
}

type department struct {
	Department
	members []person
}

type tag struct {
	Tag
	members []person
}

// The slices in a directory's records are replaced and never changed, so that
// a response may hold them once mu is released.
type directory struct {
	users       []account
	byID        map[string]person // by lower-case id
	byOpenID    map[string]person
	departments map[int]*department
	tags        map[int]*tag
}

func newDirectory() directory {
	return directory{
		byID:        map[string]person{},
		byOpenID:    map[string]person{},
		departments: map[int]*department{RootDepartment: {Department: Department{ID: RootDepartment, Name: "公司"}}},
		tags:        map[int]*tag{},
	}
}

// AddUsers adds people to the company, skipping ids that it already has.
func (s *Sim) AddUsers(users ...User) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, user := range users {
		s.addUser(user)
	}
}

// User looks a person up by id.
func (s *Sim) User(id string) (User, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, ok := s.findMember(id)
	if !ok {
		return User{}, false
	}
	return s.users[p].clone(), true
}

// EditUser changes anything about a person but their id, and panics if there
// is no such person. edit must not use the Sim.
func (s *Sim) EditUser(id string, edit func(*User)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user := s.removeUser(id)
	edit(&user)
	if !strings.EqualFold(user.ID, id) {
		panic("wecomsim: a user's id cannot change")
	}
	s.addUser(user)
}

// RemoveUser deletes a person, and panics if there is no such person. The
// cards that reached them can still be read and pressed.
func (s *Sim) RemoveUser(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeUser(id)
}

// PutDepartments adds departments, or replaces those with the same ids and
// keeps their members.
func (s *Sim) PutDepartments(departments ...Department) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, given := range departments {
		d := s.department(given.ID)
		given.Name, given.Leaders = cmp.Or(given.Name, d.Name), slices.Clone(given.Leaders)
		if given.ID != RootDepartment {
			given.Parent = s.department(cmp.Or(given.Parent, RootDepartment)).ID
		}
		d.Department = given
	}
}

// RemoveDepartment deletes a department. WeCom allows that only for one with
// no members and no children, so it panics for any other.
func (s *Sim) RemoveDepartment(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if tree := s.subtrees(id); id == RootDepartment || len(tree) != 1 || len(tree[0].members) > 0 {
		panic(fmt.Sprintf("wecomsim: department %d is missing or not empty", id))
	}
	delete(s.departments, id)
}

// PutTags adds tags, or replaces those with the same ids and keeps their users.
func (s *Sim) PutTags(tags ...Tag) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, given := range tags {
		t := s.tag(given.ID)
		given.Name, given.Departments = cmp.Or(given.Name, t.Name), slices.Clone(given.Departments)
		for _, id := range given.Departments {
			s.department(id)
		}
		t.Tag = given
	}
}

// RemoveTag deletes a tag, and takes it off its users.
func (s *Sim) RemoveTag(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.tag(id).members {
		s.users[p].Tags = without(s.users[p].Tags, id)
	}
	delete(s.tags, id)
}

func (u User) clone() User {
	u.Departments, u.Tags = slices.Clone(u.Departments), slices.Clone(u.Tags)
	return u
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return item == unwanted })
}

func (d *directory) addUser(user User) person {
	p, known := d.find(user.ID)
	if known && !d.users[p].removed {
		return p
	}
	if !known {
		p = person(len(d.users))
		d.users = append(d.users, account{})
		d.byID[strings.ToLower(user.ID)], d.byOpenID[OpenID(user.ID)] = p, p
	}
	user = user.clone()
	user.Name, user.Status = cmp.Or(user.Name, user.ID), cmp.Or(user.Status, Active)
	if len(user.Departments) == 0 {
		user.Departments = []int{RootDepartment}
	}
	d.users[p] = account{User: user}
	for _, id := range user.Departments {
		home := d.department(id)
		home.members = append(home.members, p)
	}
	for _, id := range user.Tags {
		t := d.tag(id)
		t.members = append(t.members, p)
	}
	return p
}

func (d *directory) removeUser(id string) User {
	p, ok := d.findMember(id)
	if !ok {
		panic("wecomsim: no user " + id)
	}
	user := &d.users[p]
	user.removed = true
	for _, id := range user.Departments {
		d.departments[id].members = without(d.departments[id].members, p)
	}
	for _, id := range user.Tags {
		d.tags[id].members = without(d.tags[id].members, p)
	}
	return user.clone()
}

// department returns a department, which it makes if need be.
func (d *directory) department(id int) *department {
	if d.departments[id] == nil {
		d.departments[id] = &department{Department: Department{ID: id, Parent: RootDepartment, Name: fmt.Sprint("部门", id)}}
	}
	return d.departments[id]
}

// tag returns a tag, which it makes if need be.
func (d *directory) tag(id int) *tag {
	if d.tags[id] == nil {
		d.tags[id] = &tag{Tag: Tag{ID: id, Name: fmt.Sprint("标签", id)}}
	}
	return d.tags[id]
}

// find returns whoever has or had an id.
func (d *directory) find(id string) (person, bool) {
	p, ok := d.byID[strings.ToLower(id)]
	return p, ok
}

// findMember is find without those who were removed.
func (d *directory) findMember(id string) (person, bool) {
	p, ok := d.find(id)
	return p, ok && !d.users[p].removed
}

// within reports whether a department, or one above it, is wanted. Counting
// the steps ends a cycle.
func (d *directory) within(id int, wanted func(id int) bool) bool {
	for range len(d.departments) {
		at := d.departments[id]
		if at == nil {
			break
		}
		if wanted(id) {
			return true
		}
		id = at.Parent
	}
	return false
}

// subtrees returns the departments at and below the roots. WeCom promises no
// order, so the highest id comes first, and most children precede their parents.
func (d *directory) subtrees(roots ...int) []*department {
	if len(roots) == 0 {
		return nil
	}
	return d.departmentsWithin(func(id int) bool { return slices.Contains(roots, id) })
}

func (d *directory) departmentsWithin(wanted func(id int) bool) []*department {
	var found []*department
	for id, candidate := range d.departments {
		if d.within(id, wanted) {
			found = append(found, candidate)
		}
	}
	slices.SortFunc(found, func(a, b *department) int { return b.ID - a.ID })
	return found
}
