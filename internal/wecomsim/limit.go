package wecomsim

import (
	"cmp"
	"time"
)

// WeCom's limits for one app to one person, and for one bot in one chat.
const (
	perMinute = 30
	perHour   = 1000
)

// Its limits for one company on one endpoint. Those for one IP address are
// twice these, so one company never meets them.
const (
	callsPerMinute = 10_000
	callsPerHour   = 150_000
)

const (
	day             = 24 * time.Hour
	beijingOffset   = 8 * time.Hour
	minAccounts     = 200
	sendsPerAccount = 200
)

// Limits are those that differ between companies, or that WeCom does not publish.
type Limits struct {
	// Accounts is the company's cap on its headcount. Wrong mobiles, or wrong
	// emails, beyond a fifth of it in 24 hours bar that call for a day. The
	// default is the number of people, and at least 200.
	Accounts int
	// DailySends is how many copies each app may send in a calendar day in
	// Beijing. The default is 200 for each account.
	DailySends int
	// Concurrent is how many calls to one endpoint may run at once before 45033,
	// and ListedUsers how many people user/list returns before 45029. By default
	// there is no limit.
	Concurrent, ListedUsers int
}

// A window holds the times of recent events, oldest first. It slides, which is
// the strictest reading of "a minute" and "an hour".
type window []time.Time

// forget drops the events that are at least age old.
func (w *window) forget(now time.Time, age time.Duration) {
	for len(*w) > 0 && now.Sub((*w)[0]) >= age {
		*w = (*w)[1:]
	}
}

// take counts an event and returns 0, or returns the period that is full.
func (w *window) take(now time.Time, minute, hour int) time.Duration {
	w.forget(now, time.Hour)
	switch n := len(*w); {
	case n >= hour:
		return time.Hour
	case n >= minute && now.Sub((*w)[n-minute]) < time.Minute:
		return time.Minute
	}
	*w = append(*w, now)
	return 0
}

// admit counts a message at now, unless that would pass a limit.
func (w *window) admit(now time.Time) bool { return w.take(now, perMinute, perHour) == 0 }

// A meter is the company's use of one endpoint, by all of its apps.
type meter struct {
	calls, misses window
	running       int
	barredUntil   time.Time
}

func (s *Sim) meter(endpoint Endpoint) *meter {
	if s.meters[endpoint] == nil {
		s.meters[endpoint] = new(meter)
	}
	return s.meters[endpoint]
}

// countRunning adds to the calls in progress, and returns how many there are.
// The caller does not hold mu.
func (s *Sim) countRunning(endpoint Endpoint, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.meter(endpoint)
	m.running += change
	return m.running
}

// countCall reports whether the company may make one more call, and counts it.
func (s *Sim) countCall(endpoint Endpoint) bool {
	m, now := s.meter(endpoint), time.Now()
	if !s.noRateLimits && !now.Before(m.barredUntil) {
		m.barredUntil = now.Add(m.calls.take(now, callsPerMinute, callsPerHour))
	}
	return !now.Before(m.barredUntil)
}

// countMiss counts a wrong mobile or email, and begins the lock-out.
func (m *meter) countMiss(accounts int) {
	now := time.Now()
	m.misses.forget(now, day)
	if m.misses = append(m.misses, now); len(m.misses) > accounts/5 {
		m.barredUntil = now.Add(day)
	}
}

func (s *Sim) accounts() int { return cmp.Or(s.limits.Accounts, max(len(s.users), minAccounts)) }

// A dailyCount is what an app has sent on one day.
type dailyCount struct {
	date   time.Time
	copies int
	barred bool
}

// spendQuota counts a send's copies, those that will be dropped too. A send
// that does not fit bars the app for the rest of the day.
func (a *App) spendQuota(copies int) *refusal {
	s := a.sim
	if s.noRateLimits && s.limits.DailySends == 0 {
		return nil
	}
	if date := time.Now().Add(beijingOffset).Truncate(day); !date.Equal(a.today.date) {
		a.today = dailyCount{date: date}
	}
	if a.today.barred || a.today.copies+copies > cmp.Or(s.limits.DailySends, sendsPerAccount*s.accounts()) {
		a.today.barred = true
		s.throttled++
		return refuse(45009, "api freq out of limit")
	}
	a.today.copies += copies
	return nil
}
