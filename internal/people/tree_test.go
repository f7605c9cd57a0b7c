package people

import (
	"maps"
	"testing"

	"dibs/store"
)

func TestCutCycles(t *testing.T) {
	departments := map[int64]store.Department{}
	for id, parent := range map[int64]int64{2: 4, 3: 5, 4: 3, 5: 4, 6: 6, 7: 8, 8: 7, 9: 404, 10: 9} {
		departments[id] = store.Department{ID: id, Parent: parent}
	}
	cut, got := cutCycles(departments, []int64{2, 4}), map[int64]int64{}
	for id, d := range departments {
		got[id] = d.Parent
	}
	if want := map[int64]int64{2: 4, 3: 5, 4: 0, 5: 4, 6: 0, 7: 0, 8: 7, 9: 404, 10: 9}; !maps.Equal(got, want) || cut != 7 || findOrphan(departments) != 9 {
		t.Errorf("the parents are %v, after a cut at %d", got, cut)
	}
}
