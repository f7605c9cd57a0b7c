package wecomsim

import (
	"slices"
	"time"
)

// Fault is what goes wrong with one call. The zero value is nothing. For the
// bot, the request is a frame and the response is its ack.
type Fault struct {
	// DelayBefore holds the call up on its way in. It still takes effect if the
	// caller has given up meanwhile.
	DelayBefore time.Duration
	// LoseRequest breaks the connection without acting.
	LoseRequest bool
	// ExpireTokens expires every access token just before the call.
	ExpireTokens bool
	// Errcode refuses the call without acting.
	Errcode int
	// DelayAfter holds the response up once the call has taken effect.
	DelayAfter time.Duration
	// LoseResponse breaks the connection once the call has taken effect.
	LoseResponse bool
	// Status answers an app's call with this HTTP status and the body {}, as
	// something in front of WeCom would. The call does not get through, unless
	// LoseResponse is set.
	Status int
}

// DirectoryFault is what is wrong with every app's directory calls. The zero
// value is nothing.
type DirectoryFault struct {
	// Errcode refuses every call but the next After.
	Errcode, After int
	// Empty answers every list with success and no entries. The range stays.
	Empty bool
	// Cycle lists the topmost departments as lying below themselves.
	Cycle bool
}

type faults struct {
	queued         map[Endpoint][]Fault
	hook           func(Call) Fault
	distrusted     []string
	directoryFault DirectoryFault
	latency        map[Endpoint]time.Duration // "" stands for the others
}

// FailNext gives the endpoint's next calls one of the faults each, in order.
func (s *Sim) FailNext(endpoint Endpoint, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued[endpoint] = append(s.queued[endpoint], faults...)
}

// SetFaultHook has hook choose the fault of every call that FailNext leaves
// alone; nil removes it. The hook runs for one call at a time, so it may draw
// from a seeded source without a lock. It may use the Sim, but must not block.
func (s *Sim) SetFaultHook(hook func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// DistrustIPs replaces the list of addresses whose calls get 60020. As on
// WeCom, gettoken still works from them.
func (s *Sim) DistrustIPs(ips ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.distrusted = slices.Clone(ips)
}

// SetDirectoryFault replaces the directory's fault.
func (s *Sim) SetDirectoryFault(fault DirectoryFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.directoryFault = fault
}

func (f *faults) failDirectory(endpoint Endpoint, from string) *refusal {
	if f.directoryFault.Errcode == 0 || !endpoint.ReadsDirectory() {
		return nil
	}
	if f.directoryFault.After > 0 {
		f.directoryFault.After--
		return nil
	}
	return injected(f.directoryFault.Errcode, from)
}

// listed returns the entries that a list of the directory shows.
func listed[T any](s *Sim, entries []T) []T {
	if s.directoryFault.Empty {
		return nil
	}
	return entries
}

// SetLatency makes each call to the endpoints take this long or, if none is
// given, each call and frame that has no latency of its own. Half is added to
// the call's DelayBefore, and half to its DelayAfter.
func (s *Sim) SetLatency(latency time.Duration, endpoints ...Endpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(endpoints) == 0 {
		s.latency[""] = latency
	}
	for _, endpoint := range endpoints {
		s.latency[endpoint] = latency
	}
}

func (s *Sim) chooseFault(call Call) Fault {
	s.mu.Lock()
	latency, own := s.latency[call.Endpoint]
	if !own {
		latency = s.latency[""]
	}
	queue, hook := s.queued[call.Endpoint], s.hook
	if len(queue) > 0 {
		s.queued[call.Endpoint] = queue[1:]
	}
	s.mu.Unlock()
	var fault Fault
	switch {
	case len(queue) > 0:
		fault = queue[0]
	case hook != nil:
		s.hookMu.Lock()
		defer s.hookMu.Unlock()
		fault = hook(call)
	}
	fault.DelayBefore += latency / 2
	fault.DelayAfter += latency - latency/2
	return fault
}

// perform takes a call through its fault. It runs act under mu, unless the
// fault loses or refuses the call, and reports whether the caller is answered.
func (s *Sim) perform(call Call, act func() *refusal) (answer status, answered bool) {
	fault := call.Fault
	if !s.sleep(s.ctx, fault.DelayBefore) {
		return status{}, false
	}
	if fault.ExpireTokens {
		s.ExpireTokens()
	}
	s.mu.Lock()
	switch {
	case fault.LoseRequest, fault.Status != 0 && !fault.LoseResponse:
		s.record(call)
	case fault.Errcode != 0:
		verdict := injected(fault.Errcode, call.From)
		s.spendOnFailure(call.Code, verdict)
		answer = s.conclude(call, verdict)
	default:
		answer = s.conclude(call, act())
	}
	s.mu.Unlock()
	return answer, s.sleep(s.ctx, fault.DelayAfter) && !fault.LoseRequest && !fault.LoseResponse
}

func injected(errcode int, from string) *refusal {
	switch errcode {
	case -1:
		return refuse(errcode, "system busy")
	case 45009:
		return refuse(errcode, "api freq out of limit, from ip: %s", from)
	case 60020:
		return refuse(errcode, "not allow to access from your ip, hint: [0], from ip: %s, more info at the error code page", from)
	default:
		return refuse(errcode, "simulated failure")
	}
}
