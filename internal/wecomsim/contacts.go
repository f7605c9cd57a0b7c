package wecomsim

type userResponse struct {
	status
	UserID         string `json:"userid"`
	Name           string `json:"name"`
	Alias          string `json:"alias"`
	Departments    []int  `json:"department"`
	MainDepartment int    `json:"main_department"`
	State          int    `json:"status"`
}

func (s *Sim) getUser(id string) (userResponse, *refusal) {
	if id == "" {
		return userResponse{}, malformed(41009, "missing userid")
	}
	p, ok := s.find(id)
	if !ok {
		return userResponse{}, refuse(60111, "userid not found")
	}
	user := s.users[p]
	if len(user.Departments) == 0 {
		user.Departments = []int{RootDepartment}
	}
	const active = 1
	return userResponse{accepted(), user.ID, user.Name, user.Alias, user.Departments, user.Departments[0], active}, nil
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
		if p, ok := a.sim.byOpenID[id]; ok {
			response.Converted = append(response.Converted, convertedID{id, a.sim.users[p].ID})
		} else {
			response.Invalid = append(response.Invalid, id)
		}
	}
	return response, nil
}
