package people

import (
	"maps"
	"slices"

	"dibs/store"
)

// cutCycles makes one department of each cycle a topmost one, and returns the last
// of them, or 0. Uncut, a department in a cycle would bring those above it too.
func cutCycles(departments map[int64]store.Department, roots []int64) (cut int64) {
	reachedFrom := map[int64]int64{}
	for _, start := range slices.Sorted(maps.Keys(departments)) {
		var path []int64
		id := start
		for ; departments[id].ID != 0 && reachedFrom[id] == 0; id = departments[id].Parent {
			reachedFrom[id], path = start, append(path, id)
		}
		if reachedFrom[id] != start {
			continue
		}
		// The true top is likeliest one that the range names, and else the oldest.
		cycle := sorted(path[slices.Index(path, id):])
		cut = cycle[max(0, slices.IndexFunc(cycle, func(id int64) bool { return slices.Contains(roots, id) }))]
		top := departments[cut]
		top.Parent = 0
		departments[cut] = top
	}
	return cut
}

// findOrphan returns the first department whose parent is hidden, or 0.
func findOrphan(departments map[int64]store.Department) int64 {
	for _, id := range slices.Sorted(maps.Keys(departments)) {
		if parent := departments[id].Parent; parent != 0 && departments[parent].ID == 0 {
			return id
		}
	}
	return 0
}
