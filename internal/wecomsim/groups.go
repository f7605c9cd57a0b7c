package wecomsim

import (
	"net/url"
	"strconv"
)

// This file answers the calls about the range, departments and tags.

type agentResponse struct {
	status
	AgentID int    `json:"agentid"`
	Name    string `json:"name"`
	Users   struct {
		List []userRef `json:"user"`
	} `json:"allow_userinfos,omitzero"`
	Departments struct {
		IDs []int `json:"partyid"`
	} `json:"allow_partys,omitzero"`
	Tags struct {
		IDs []int `json:"tagid"`
	} `json:"allow_tags,omitzero"`
	Closed int    `json:"close"`
	Domain string `json:"redirect_domain"`
}

type userRef struct {
	ID   string `json:"userid"`
	Name string `json:"name,omitempty"`
}

func (a *App) getAgent(query url.Values) (agentResponse, *refusal) {
	id, _ := strconv.Atoi(query.Get("agentid")) // checkAgent refuses 0
	if verdict := a.checkAgent(id); verdict != nil {
		return agentResponse{}, verdict
	}
	response := agentResponse{status: accepted(), AgentID: id, Name: "dibs", Domain: a.trustedDomain}
	for _, id := range a.view.visibleUsers(a.view.granted.Users...) {
		response.Users.List = append(response.Users.List, userRef{ID: id})
	}
	response.Departments.IDs = append(response.Departments.IDs, a.view.visibleDepartments(a.view.granted.Departments)...)
	for _, id := range a.view.granted.Tags {
		if a.sim.tags[id] != nil {
			response.Tags.IDs = append(response.Tags.IDs, id)
		}
	}
	if a.closed {
		response.Closed = 1
	}
	return response, nil
}

type departmentRef struct {
	ID     int `json:"id"`
	Parent int `json:"parentid"`
	Order  int `json:"order"`
}

type departmentRecord struct {
	departmentRef
	Name    string   `json:"name"`
	Leaders []string `json:"department_leader"`
}

func (a *App) departmentRecord(d Department) departmentRecord {
	return departmentRecord{departmentRef{d.ID, d.Parent, d.Order}, d.Name, a.view.visibleUsers(d.Leaders...)}
}

// outOfRange is the refusal for something that exists beyond the app's range.
func (a *App) outOfRange(absent *refusal) *refusal {
	if a.sim.switches.OutOfRangeLooksAbsent {
		return absent
	}
	return refuse(60011, "no privilege to access/modify contact/party/agent")
}

// namedDepartment returns the department that a parameter names.
func (a *App) namedDepartment(query url.Values, parameter string) (*department, *refusal) {
	id, err := strconv.Atoi(query.Get(parameter))
	absent := refuse(60123, "invalid party id")
	switch {
	case err != nil || id <= 0:
		return nil, malformed(40058, "%s must be a department's number", parameter)
	case a.sim.departments[id] == nil:
		return nil, absent
	case !a.view.seesDepartment(id):
		return nil, a.outOfRange(absent)
	}
	return a.sim.departments[id], nil
}

type departmentResponse struct {
	status
	Department departmentRecord `json:"department"`
}

func (a *App) getDepartment(query url.Values) (departmentResponse, *refusal) {
	d, verdict := a.namedDepartment(query, "id")
	if verdict != nil {
		return departmentResponse{}, verdict
	}
	return departmentResponse{accepted(), a.departmentRecord(d.Department)}, nil
}

type departmentListResponse struct {
	status
	Departments []departmentRecord `json:"department"`
}

func (a *App) listDepartments(query url.Values) (departmentListResponse, *refusal) {
	wanted := a.view.grants
	if query.Has("id") {
		root, verdict := a.namedDepartment(query, "id")
		if verdict != nil {
			return departmentListResponse{}, verdict
		}
		wanted = func(id int) bool { return id == root.ID }
	}
	records := []departmentRecord{}
	for _, d := range listed(a.sim, a.sim.departmentsWithin(wanted)) {
		records = append(records, a.departmentRecord(d.Department))
	}
	if a.sim.directoryFault.Cycle {
		closeCycles(records)
	}
	return departmentListResponse{accepted(), records}, nil
}

// closeCycles gives each department at the top a parent from below it: one of
// its children, or else itself.
func closeCycles(records []departmentRecord) {
	present, child := map[int]bool{}, map[int]int{}
	for _, d := range records {
		present[d.ID], child[d.Parent] = true, d.ID
	}
	for i, d := range records {
		if present[d.Parent] {
			continue
		}
		records[i].Parent = d.ID
		if below, ok := child[d.ID]; ok {
			records[i].Parent = below
		}
	}
}

type departmentIDsResponse struct {
	status
	Departments []departmentRef `json:"department_id"`
}

func (a *App) listDepartmentIDs(query url.Values) (departmentIDsResponse, *refusal) {
	full, verdict := a.listDepartments(query)
	refs := make([]departmentRef, len(full.Departments))
	for i, d := range full.Departments {
		refs[i] = d.departmentRef
	}
	return departmentIDsResponse{full.status, refs}, verdict
}

type tagResponse struct {
	status
	Name        string    `json:"tagname"`
	Users       []userRef `json:"userlist"`
	Departments []int     `json:"partylist"`
}

func (a *App) getTag(query url.Values) (tagResponse, *refusal) {
	id, _ := strconv.Atoi(query.Get("tagid"))
	t := a.sim.tags[id]
	if t == nil {
		return tagResponse{}, refuse(40068, "invalid tagid")
	}
	response := tagResponse{accepted(), t.Name, []userRef{}, a.view.visibleDepartments(listed(a.sim, t.Departments))}
	for _, p := range listed(a.sim, t.members) {
		if a.view.sees(p) {
			response.Users = append(response.Users, userRef{a.sim.users[p].ID, a.sim.users[p].Name})
		}
	}
	return response, nil
}
