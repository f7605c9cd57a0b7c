// Package faults holds dibs to its promises while things break. A seeded run
// drives the built binary, as three processes, with presses and API calls, and
// injects faults; after each round of them it checks all that was seen.
//
//	go test -tags system ./internal/e2e/faults -run TestPromises -v -timeout 0 -faults 2000 -runs 5 -pace 600ms -seed 1
//
// docs/guarantees.md lists the faults and the checks.
package faults
