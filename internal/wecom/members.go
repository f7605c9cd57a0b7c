package wecom

import (
	"cmp"
	"context"
	"net/url"
)

// MemberStatus is WeCom's number for whether a member can use it.
type MemberStatus int

// The statuses.
const (
	Active       MemberStatus = 1
	Disabled     MemberStatus = 2
	NotActivated MemberStatus = 4
	Left         MemberStatus = 5
)

// Member is a person in the app's range. Ids are as WeCom spells them, and
// departments and leaders that are out of range are left out.
type Member struct {
	ID             string
	Name           string
	Status         MemberStatus
	Departments    []int64
	MainDepartment int64
	Leader         string
}

type memberJSON struct {
	ID             string       `json:"userid"`
	Name           string       `json:"name"`
	Status         MemberStatus `json:"status"`
	Departments    []int64      `json:"department"`
	MainDepartment int64        `json:"main_department"`
	Leaders        []string     `json:"direct_leader"`
}

// member takes a missing status for Active, lest a whole company be left out.
func (m memberJSON) member() Member {
	return Member{m.ID, cleanName(m.Name), cmp.Or(m.Status, Active), m.Departments, m.MainDepartment, cmp.Or(m.Leaders...)}
}

// Members returns a department's own members, without those of the departments
// below it. If WeCom finds them too many for one answer, it takes a call each.
func (c *Client) Members(ctx context.Context, department int64) ([]Member, error) {
	query := byID("department_id", department)
	var response struct {
		Members []memberJSON `json:"userlist"`
	}
	err := c.read(ctx, "user/list", query, c.quota.members, &response)
	if CodeOf(err) == codeTooLarge {
		response.Members, err = c.membersOneByOne(ctx, query)
	}
	if err != nil {
		return nil, err
	}
	members := make([]Member, len(response.Members))
	for i, m := range response.Members {
		members[i] = m.member()
	}
	return members, nil
}

func (c *Client) membersOneByOne(ctx context.Context, query url.Values) ([]memberJSON, error) {
	var list struct {
		Users userList `json:"userlist"`
	}
	if err := c.read(ctx, "user/simplelist", query, c.quota.members, &list); err != nil {
		return nil, err
	}
	return readEach(ctx, list.Users.ids(), func(ctx context.Context, user string) (m memberJSON, err error) {
		err = c.read(ctx, "user/get", url.Values{"userid": {user}}, c.quota.details, &m)
		return m, err
	})
}

// Member returns one person. Like the look-ups below, it does not wait behind
// the calls that list departments, tags and members.
func (c *Client) Member(ctx context.Context, user string) (Member, error) {
	var m memberJSON
	if err := c.call(ctx, request{path: "user/get", query: url.Values{"userid": {user}}, limit: c.quota.name, readsDirectory: true}, &m); err != nil {
		return Member{}, err
	}
	return m.member(), nil
}

// UserByMobile returns the id of whoever has a mobile number, which it passes
// on as given. Every miss counts towards a lock-out of the call for a day.
func (c *Client) UserByMobile(ctx context.Context, mobile string) (string, error) {
	return c.userByContact(ctx, "user/getuserid", contactRequest{Mobile: mobile})
}

type contactRequest struct {
	Mobile    string `json:"mobile,omitempty"`
	Email     string `json:"email,omitempty"`
	EmailType int    `json:"email_type,omitempty"`
}

func (c *Client) userByContact(ctx context.Context, path string, body contactRequest) (string, error) {
	var response struct {
		User string `json:"userid"`
	}
	err := c.call(ctx, request{path: path, body: body, limit: c.quota.contact, readsDirectory: true, secret: body.Mobile + body.Email}, &response)
	if err == nil && response.User == "" {
		err = &Error{Op: path, Class: NotFound, Message: "the answer names nobody"}
	}
	return response.User, err
}
