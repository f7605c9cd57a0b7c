package wecomsim

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// RootDepartment is the department that everybody belongs to.
const RootDepartment = 1

// User is a member of the company, visible to all of its apps.
type User struct {
	ID          string
	Name        string // the ID, if empty
	Alias       string
	Departments []int
	Tags        []int
	// Unlicensed people get no app messages, and come back as unlicenseduser.
	Unlicensed bool
}

// AppearsIn reports whether text holds the person's name, id or encrypted id,
// other than as the start of a longer number: "user1" is not in "user12".
func (u User) AppearsIn(text string) bool {
	for _, label := range []string{u.Name, u.ID, OpenID(u.ID)} {
		for _, rest, found := strings.Cut(text, label); found && label != ""; _, rest, found = strings.Cut(rest, label) {
			if rest == "" || rest[0] < '0' || rest[0] > '9' {
				return true
			}
		}
	}
	return false
}

// Crowd returns n people with the ids u0001, u0002 and so on.
func Crowd(n int) []User {
	users := make([]User, n)
	for i := range users {
		users[i] = User{ID: fmt.Sprintf("u%04d", i+1), Name: fmt.Sprintf("同事%04d", i+1)}
	}
	return users
}

// IDs returns the users' ids.
func IDs(users []User) []string {
	ids := make([]string, len(users))
	for i, user := range users {
		ids[i] = user.ID
	}
	return ids
}

// OpenID returns the encrypted id by which a bot may know a user.
func OpenID(userID string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(userID)))
	return "wo" + base64.RawURLEncoding.EncodeToString(sum[:])[:30]
}

// A person is an index into directory.users.
type person int32

type directory struct {
	users       []User
	byID        map[string]person // by lower-case id
	byOpenID    map[string]person
	departments map[int][]person
	tags        map[int][]person
}

func newDirectory() directory {
	return directory{
		byID:        map[string]person{},
		byOpenID:    map[string]person{},
		departments: map[int][]person{},
		tags:        map[int][]person{},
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
	p, ok := s.find(id)
	if !ok {
		return User{}, false
	}
	return s.users[p], true
}

func (d *directory) addUser(user User) person {
	if p, ok := d.find(user.ID); ok {
		return p
	}
	p := person(len(d.users))
	user.Name = cmp.Or(user.Name, user.ID)
	d.users = append(d.users, user)
	d.byID[strings.ToLower(user.ID)] = p
	d.byOpenID[OpenID(user.ID)] = p
	d.departments[RootDepartment] = append(d.departments[RootDepartment], p)
	for _, id := range user.Departments {
		if id != RootDepartment {
			d.departments[id] = append(d.departments[id], p)
		}
	}
	for _, id := range user.Tags {
		d.tags[id] = append(d.tags[id], p)
	}
	return p
}

func (d *directory) find(id string) (person, bool) {
	p, ok := d.byID[strings.ToLower(id)]
	return p, ok
}

// An audience is who a call names, and which of its names mean nothing.
type audience struct {
	people                        []person // sorted
	badUsers, badParties, badTags []string
}

func (d *directory) resolve(users []string, parties, tags []int) audience {
	var a audience
	for _, id := range users {
		if p, ok := d.find(id); ok {
			a.people = append(a.people, p)
		} else {
			a.badUsers = append(a.badUsers, strings.ToLower(id))
		}
	}
	expand := func(ids []int, groups map[int][]person) (bad []string) {
		for _, id := range ids {
			if len(groups[id]) == 0 {
				bad = append(bad, strconv.Itoa(id))
			}
			a.people = append(a.people, groups[id]...)
		}
		return bad
	}
	a.badParties, a.badTags = expand(parties, d.departments), expand(tags, d.tags)
	slices.Sort(a.people)
	a.people = slices.Compact(a.people)
	return a
}

var placeholder = regexp.MustCompile(`\$(userName|userAlias|userAliasOrName|departmentName)=([^$]+)\$`)

// translate expands placeholders in the five fields where WeCom does.
func (d *directory) translate(c *Card) {
	fields := []*string{&c.SubTitleText}
	if c.Source != nil {
		fields = append(fields, &c.Source.Desc)
	}
	if c.MainTitle != nil {
		fields = append(fields, &c.MainTitle.Title, &c.MainTitle.Desc)
	}
	for i := range c.Rows {
		fields = append(fields, &c.Rows[i].Value)
	}
	for _, field := range fields {
		*field = placeholder.ReplaceAllStringFunc(*field, func(literal string) string {
			parts := placeholder.FindStringSubmatch(literal)
			return cmp.Or(d.nameOf(parts[1], parts[2]), literal)
		})
	}
}

func (d *directory) nameOf(kind, id string) string {
	if kind == "departmentName" {
		if n, err := strconv.Atoi(id); err == nil && len(d.departments[n]) > 0 {
			return "部门" + id
		}
		return ""
	}
	p, ok := d.find(id)
	switch {
	case !ok:
		return ""
	case kind == "userName":
		return d.users[p].Name
	case kind == "userAlias":
		return d.users[p].Alias
	default:
		return cmp.Or(d.users[p].Alias, d.users[p].Name)
	}
}
