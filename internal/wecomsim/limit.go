package wecomsim

import "time"

// WeCom's limits for one app to one person, and for one bot in one chat.
const (
	perMinute = 30
	perHour   = 1000
)

// A window holds the times of the last hour's messages, oldest first. It
// slides, which is the strictest reading of "a minute" and "an hour".
type window []time.Time

// admit counts a message at now, unless that would pass a limit.
func (w *window) admit(now time.Time) bool {
	times := *w
	for len(times) > 0 && now.Sub(times[0]) >= time.Hour {
		times = times[1:]
	}
	n := len(times)
	ok := n < perHour && (n < perMinute || now.Sub(times[n-perMinute]) >= time.Minute)
	if ok {
		times = append(times, now)
	}
	*w = times
	return ok
}
