package view

import "time"

// App is how one app stands with WeCom.
type App struct {
	Name      string    `json:"name"`
	Disabled  bool      `json:"disabled" doc:"WeCom has disabled it, so it can send nothing."`
	Warned    bool      `json:"warned" doc:"WeCom has said that it will disable the app, which is long unused."`
	DisableAt time.Time `json:"disable_at,omitzero" doc:"When, if WeCom said."`
	Directory Directory `json:"directory"`
}

// DirectoryState says whether an app has a directory.
type DirectoryState string

// The states.
const (
	DirectoryRead DirectoryState = "read"
	DirectoryNone DirectoryState = "none"
	DirectoryOff  DirectoryState = "off"
)

// Directory is how an app's stored directory stands.
type Directory struct {
	State       DirectoryState `json:"state" enum:"read,none,off"`
	ReadAt      time.Time      `json:"read_at,omitzero" doc:"When it was last read whole."`
	People      int            `json:"people" doc:"Those who are active."`
	Departments int            `json:"departments"`
	Tags        int            `json:"tags"`
	Problem     string         `json:"problem,omitempty" doc:"Why there is none, or why the last reading was not stored."`
	Reading     *Progress      `json:"reading,omitempty" doc:"Present while the leader reads it."`
}

// Progress counts the calls to WeCom of a reading.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total" doc:"It grows as the reading learns of more."`
}

// DirectoryPerson is someone in an app's directory.
type DirectoryPerson struct {
	User        string          `json:"user"`
	Name        string          `json:"name"`
	Active      bool            `json:"active" doc:"False for someone who is disabled, not activated, or gone."`
	Departments []DepartmentRef `json:"departments" doc:"The main one first."`
	Leader      string          `json:"leader,omitempty" doc:"The user id of their direct leader, if the app can see that person."`
}

// DepartmentRef names a department.
type DepartmentRef struct {
	ID   int64  `json:"id"`
	Name string `json:"name" doc:"Empty if it is no longer in the directory."`
}

// Department is a node of the company's tree.
type Department struct {
	ID      int64    `json:"id"`
	Name    string   `json:"name"`
	Parent  int64    `json:"parent,omitempty" doc:"It may be outside the app's range, and so not listed."`
	Leaders []string `json:"leaders"`
}

// Tag holds people and whole departments.
type Tag struct {
	ID          int64           `json:"id"`
	Name        string          `json:"name"`
	People      int             `json:"people" doc:"How many it holds besides its departments."`
	Departments []DepartmentRef `json:"departments"`
}
