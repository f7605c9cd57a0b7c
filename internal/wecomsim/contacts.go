package wecomsim

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// This file answers the calls about people.

var userIDForm = regexp.MustCompile(`^[0-9A-Za-z_@.-]{1,64}$`)

type userSummary struct {
	UserID      string `json:"userid"`
	Name        string `json:"name"`
	Departments []int  `json:"department"`
}

// A userRecord has no mobile or email, as for an app made since June 2022.
type userRecord struct {
	userSummary
	Alias          string     `json:"alias"`
	State          UserStatus `json:"status"`
	Leads          []int      `json:"is_leader_in_dept"`
	MainDepartment int        `json:"main_department,omitempty"`
	Leader         []string   `json:"direct_leader"`
}

func (v view) userSummary(p person) userSummary {
	user := &v.users[p]
	return userSummary{user.ID, user.Name, v.visibleDepartments(user.Departments)}
}

func (v view) userRecord(p person) userRecord {
	user := &v.users[p]
	record := userRecord{userSummary: v.userSummary(p), Alias: user.Alias, State: user.Status, Leader: v.visibleUsers(user.Leader)}
	record.Leads = make([]int, len(record.Departments))
	for i, id := range record.Departments {
		if slices.ContainsFunc(v.departments[id].Leaders, func(leader string) bool { return strings.EqualFold(leader, user.ID) }) {
			record.Leads[i] = 1
		}
		if id == user.Departments[0] {
			record.MainDepartment = id
		}
	}
	return record
}

type userResponse struct {
	status
	userRecord
}

func (a *App) getUser(query url.Values) (userResponse, *refusal) {
	id := query.Get("userid")
	p, ok := a.sim.findMember(id)
	absent := refuse(60111, "userid not found")
	switch {
	case id == "":
		return userResponse{}, malformed(41009, "missing userid")
	case !ok && !userIDForm.MatchString(id):
		return userResponse{}, refuse(40003, "invalid userid")
	case !ok:
		return userResponse{}, absent
	case !a.view.sees(p):
		return userResponse{}, a.outOfRange(absent)
	}
	return userResponse{accepted(), a.view.userRecord(p)}, nil
}

type userListResponse[Record any] struct {
	status
	Users []Record `json:"userlist"`
}

// listMembers describes a department's own members, if there are at most limit.
func listMembers[Record any](a *App, query url.Values, limit int, describe func(person) Record) (userListResponse[Record], *refusal) {
	d, verdict := a.namedDepartment(query, "department_id")
	switch {
	case verdict != nil:
		return userListResponse[Record]{}, verdict
	case query.Has("fetch_child"):
		return userListResponse[Record]{}, malformed(40058, "fetch_child is no longer defined")
	case limit > 0 && len(d.members) > limit:
		return userListResponse[Record]{}, refuse(45029, "response too large")
	}
	records := make([]Record, 0, len(d.members))
	for _, p := range listed(a.sim, d.members) {
		records = append(records, describe(p))
	}
	return userListResponse[Record]{accepted(), records}, nil
}

func (a *App) listUsers(query url.Values) (userListResponse[userRecord], *refusal) {
	return listMembers(a, query, a.sim.limits.ListedUsers, a.view.userRecord)
}

func (a *App) listUserNames(query url.Values) (userListResponse[userSummary], *refusal) {
	return listMembers(a, query, 0, a.view.userSummary)
}

type userIDResponse struct {
	status
	UserID string `json:"userid"`
}

type mobileRequest struct {
	Mobile string `json:"mobile"`
}

// userByMobile matches the digits as registered, and forgives no spaces.
func (a *App) userByMobile(req mobileRequest) (userIDResponse, *refusal) {
	if n := len(req.Mobile); n < 5 || n > 32 {
		return userIDResponse{}, malformed(40058, "mobile must have 5 to 32 bytes")
	}
	return a.lookUpUser(UserByMobile, func(user *User) bool { return user.Mobile == req.Mobile })
}

type emailRequest struct {
	Email string `json:"email"`
	Type  int    `json:"email_type"`
}

// userByEmail matches only lower case, since WeCom does not say that it ignores case.
func (a *App) userByEmail(req emailRequest) (userIDResponse, *refusal) {
	const personal = 2
	if req.Email == "" || req.Type < 0 || req.Type > personal {
		return userIDResponse{}, malformed(40058, "email is missing, or email_type is not 1 or 2")
	}
	return a.lookUpUser(UserByEmail, func(user *User) bool {
		address := user.Email
		if req.Type == personal {
			address = user.PersonalEmail
		}
		return strings.ToLower(address) == req.Email
	})
}

func (a *App) lookUpUser(endpoint Endpoint, matches func(*User) bool) (userIDResponse, *refusal) {
	s := a.sim
	for p := range person(len(s.users)) {
		if user := &s.users[p].User; matches(user) && a.view.sees(p) {
			return userIDResponse{accepted(), user.ID}, nil
		}
	}
	s.meter(endpoint).countMiss(s.accounts())
	return userIDResponse{}, refuse(46004, "user no exist")
}

type convertRequest struct {
	OpenIDs []string `json:"open_userid_list"`
}

type convertResponse struct {
	status
	Converted []convertedID `json:"userid_list"`
	Invalid   []string      `json:"invalid_open_userid_list"`
}

type convertedID struct {
	OpenID string `json:"open_userid"`
	UserID string `json:"userid"`
}

func (a *App) convertIDs(req convertRequest) (convertResponse, *refusal) {
	if n := len(req.OpenIDs); n == 0 || n > maxUsers {
		return convertResponse{}, malformed(40058, "open_userid_list must have 1 to %d ids", maxUsers)
	}
	response := convertResponse{accepted(), []convertedID{}, []string{}}
	for _, id := range req.OpenIDs {
		if p, ok := a.sim.byOpenID[id]; ok && a.view.sees(p) {
			response.Converted = append(response.Converted, convertedID{id, a.sim.users[p].ID})
		} else {
			response.Invalid = append(response.Invalid, id)
		}
	}
	return response, nil
}
