package demo

import (
	"slices"
	"testing"
)

func TestPeople_AllReportToTheHeadAndLeadersBelong(t *testing.T) {
	leader, home := map[string]string{}, map[string][]int{}
	for _, user := range people() {
		leader[user.ID], home[user.ID] = user.Leader, user.Departments
	}
	for id := range leader {
		top := id
		for steps := 0; leader[top] != "" && steps < len(departments); steps++ {
			top = leader[top]
		}
		if top != "sunqi" {
			t.Errorf("the leaders above %s end at %s", id, top)
		}
	}
	for _, d := range departments {
		if !slices.Contains(home[d.Leaders[0]], d.ID) {
			t.Errorf("%s leads %s from outside", d.Leaders[0], d.Name)
		}
	}
}
