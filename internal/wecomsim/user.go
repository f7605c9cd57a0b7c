package wecomsim

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

// User is a member of the company.
type User struct {
	ID    string
	Name  string // the ID, if empty
	Alias string
	// Departments begin with the main one. With none, the person is in the root.
	Departments []int
	Tags        []int
	Status      UserStatus // Active, if zero
	Leader      string     // the id of the direct leader
	Mobile      string
	// Email is the company mailbox.
	Email, PersonalEmail string
	// Unlicensed people get no app messages, and come back as unlicenseduser.
	Unlicensed bool
}

// UserStatus is a member's status, by WeCom's number.
type UserStatus int

// Only the active get messages. The others stay in the directory, and come
// back as invaliduser when a send names them.
const (
	Active       UserStatus = 1
	Disabled     UserStatus = 2
	NotActivated UserStatus = 4
	Left         UserStatus = 5
)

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

// Organisation deals a Crowd out among departments numbered from 2, which form
// a tree with ten children to a parent. The first member of each department
// leads it, and reports to the leader of its parent. The first person has the
// mobile 13800000001 and the mailbox u0001@example.com.
func Organisation(people, departments int) ([]User, []Department) {
	const first, children = RootDepartment + 1, 10
	users, tree := Crowd(people), make([]Department, departments)
	for i := range tree {
		tree[i] = Department{ID: first + i, Parent: RootDepartment + i/children, Name: fmt.Sprint("部门", first+i)}
	}
	for i := range users {
		user, department := &users[i], &tree[i%departments]
		user.Departments = []int{department.ID}
		user.Mobile, user.Email = fmt.Sprintf("138%08d", i+1), user.ID+"@example.com"
		if i >= departments {
			user.Leader = department.Leaders[0]
			continue
		}
		department.Leaders = []string{user.ID}
		if department.Parent != RootDepartment {
			user.Leader = tree[department.Parent-first].Leaders[0]
		}
	}
	return users, tree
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
