package wecomsim

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Range is an app's visible range (可见范围). A department brings all that lie
// below it, and a tag brings its users and departments.
type Range struct {
	Users       []string
	Departments []int
	Tags        []int
}

// SetRange says whom the app can read about and send to. A new app sees the
// root department, and so everybody.
func (a *App) SetRange(r Range) {
	a.sim.mu.Lock()
	defer a.sim.mu.Unlock()
	a.view = newView(&a.sim.directory, r)
}

// A view is the directory as one app sees it. Its caller holds mu.
type view struct {
	*directory
	granted            Range
	grantedUsers       map[string]bool // by lower-case id
	grantedDepartments map[int]bool
}

func newView(d *directory, r Range) view {
	v := view{d, Range{slices.Clone(r.Users), slices.Clone(r.Departments), slices.Clone(r.Tags)}, map[string]bool{}, map[int]bool{}}
	for _, id := range r.Users {
		v.grantedUsers[strings.ToLower(id)] = true
	}
	for _, id := range r.Departments {
		v.grantedDepartments[id] = true
	}
	return v
}

// grants reports whether the range names a department, itself or through a tag.
func (v view) grants(department int) bool {
	return v.grantedDepartments[department] || slices.ContainsFunc(v.granted.Tags, func(id int) bool {
		return v.tags[id] != nil && slices.Contains(v.tags[id].Departments, department)
	})
}

func (v view) seesDepartment(id int) bool { return v.within(id, v.grants) }

func (v view) sees(p person) bool {
	user := &v.users[p]
	return !user.removed && (slices.ContainsFunc(user.Departments, v.seesDepartment) ||
		v.grantedUsers[strings.ToLower(user.ID)] ||
		slices.ContainsFunc(user.Tags, func(id int) bool { return slices.Contains(v.granted.Tags, id) }))
}

// findVisible is find within the range.
func (v view) findVisible(id string) (person, bool) {
	p, ok := v.find(id)
	return p, ok && v.sees(p)
}

func (v view) reaches(p person) bool { return v.sees(p) && v.users[p].Status == Active }

func (v view) visibleDepartments(ids []int) []int {
	return slices.DeleteFunc(append([]int{}, ids...), func(id int) bool { return !v.seesDepartment(id) })
}

func (v view) visibleUsers(ids ...string) []string {
	visible := []string{}
	for _, id := range ids {
		if p, ok := v.findVisible(id); ok {
			visible = append(visible, v.users[p].ID)
		}
	}
	return visible
}

// An audience is whom a call reaches, and which of its names mean nothing.
type audience struct {
	people                        []person // sorted
	badUsers, badParties, badTags []string
}

func (v view) everybody() audience {
	var a audience
	for p := range person(len(v.users)) {
		if v.reaches(p) {
			a.people = append(a.people, p)
		}
	}
	return a
}

// resolve takes a department for its own members alone if flat is set.
func (v view) resolve(users []string, parties, tags []int, flat bool) audience {
	var a audience
	for _, id := range users {
		if p, ok := v.find(id); ok && v.reaches(p) {
			a.people = append(a.people, p)
		} else {
			a.badUsers = append(a.badUsers, strings.ToLower(id))
		}
	}
	var roots []int
	for _, id := range parties {
		switch {
		case !v.seesDepartment(id):
			a.badParties = append(a.badParties, strconv.Itoa(id))
		case flat:
			a.people = append(a.people, v.departments[id].members...)
		default:
			roots = append(roots, id)
		}
	}
	for _, id := range tags {
		if t := v.tags[id]; t != nil {
			a.people, roots = append(a.people, t.members...), append(roots, v.visibleDepartments(t.Departments)...)
		} else {
			a.badTags = append(a.badTags, strconv.Itoa(id))
		}
	}
	for _, d := range v.subtrees(roots...) {
		a.people = append(a.people, d.members...)
	}
	slices.Sort(a.people)
	a.people = slices.DeleteFunc(slices.Compact(a.people), func(p person) bool { return !v.reaches(p) })
	return a
}

var placeholder = regexp.MustCompile(`\$(userName|userAlias|userAliasOrName|departmentName)=([^$]+)\$`)

// translate expands placeholders in the five fields where WeCom does.
func (v view) translate(c *Card) {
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
			return cmp.Or(v.nameOf(parts[1], parts[2]), literal)
		})
	}
}

func (v view) nameOf(kind, id string) string {
	if kind == "departmentName" {
		if n, err := strconv.Atoi(id); err == nil && v.seesDepartment(n) {
			return v.departments[n].Name
		}
		return ""
	}
	p, ok := v.findVisible(id)
	switch {
	case !ok:
		return ""
	case kind == "userName":
		return v.users[p].Name
	case kind == "userAlias":
		return v.users[p].Alias
	default:
		return cmp.Or(v.users[p].Alias, v.users[p].Name)
	}
}
