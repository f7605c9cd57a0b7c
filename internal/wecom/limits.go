package wecom

import "golang.org/x/time/rate"

// A purpose has connections of its own, so that no kind of call waits behind another.
type purpose int

const (
	forLookup purpose = iota // of one person, for somebody who is waiting
	forToken
	forSend
	forRedraw
	forReading // the whole directory
	forSignIn
	purposes
)

// ConcurrentReads is how many calls of a reading of the directory run at once.
// More only wait.
const ConcurrentReads = 8

// slots bounds an app's calls in flight. WeCom limits those to each API (error
// 45033), and does not say to how many.
type slots [purposes]chan struct{}

func newSlots() (s slots) {
	for p, n := range [purposes]int{forLookup: 8, forToken: 1, forSend: 16, forRedraw: 16, forReading: ConcurrentReads, forSignIn: 8} {
		s[p] = make(chan struct{}, n)
	}
	return s
}

func (s slots) total() (n int) {
	for _, slot := range s {
		n += cap(slot)
	}
	return n
}

// quota keeps one company under WeCom's limit for each API, which is 10,000
// calls a minute and 150,000 an hour. Sends do not count towards it.
type quota struct {
	// Only the leader makes these calls.
	update, departments, members, tags, details *rate.Limiter
	// Each node makes these.
	name, convert, contact, signIn *rate.Limiter
}

func newQuota() *quota {
	// The company's other apps read the directory too, so a reading leaves them
	// three fifths of each limit. The burst covers 2,000 departments.
	reading := func() *rate.Limiter { return rate.NewLimiter(15, 3000) }
	// Three nodes' names and a reading's details, all of user/get, fit together.
	lookup := func() *rate.Limiter { return rate.NewLimiter(8, 1500) }
	return &quota{
		update:      rate.NewLimiter(40, 5000),
		departments: reading(), members: reading(), tags: reading(), details: reading(),
		name: lookup(), convert: lookup(), contact: lookup(), signIn: lookup(),
	}
}
