package upgrade

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// keyedRequest is a request that the previous release answered.
type keyedRequest struct {
	key, path string
	body      any
	answer    string
}

// leaveWorkBehind has the previous release answer a create and an order under keys, and
// begin a backend call and a feed's request that never end.
func (s *site) leaveWorkBehind() (requests []keyedRequest) {
	ask := func(path string, body any) (answer view.Detail) {
		r := keyedRequest{key: fmt.Sprint("early-", len(requests)), path: path, body: body}
		r.answer = rig.Must(rig.Post[string](s.t.Context(), s.API().WithKey(r.key), path, body))(s.t)
		requests = append(requests, r)
		rig.Check(s.t, json.Unmarshal([]byte(r.answer), &answer))
		return answer
	}
	request := claimFor(s.team(0))
	request.Backend, request.Ref, request.ExpiresIn, request.Metadata = "slow", "T-4711", "1h", []byte(`{"房间":"<3楼>"}`)
	request.Fields = []view.Field{{Name: "客户", Value: "张 & 李"}}
	id := ask("/v1/cards", request).ID
	ask("/v1/cards/"+id+"/send", view.Resend{CardOrder: view.CardOrder{Order: view.Order{Actor: "u0001", Reason: "再问"}}, To: view.Audience{Users: s.team(1)}})
	rig.Must(s.Company.RaceFor(s.t.Context(), id, request.To.Users))(s.t)
	s.awaitCall(s.slowBackend, 0)
	s.awaitCall(s.slowFeed, 0)
	return requests
}

// wantFirstResults repeats the requests on every node. The card has moved on since.
func (s *site) wantFirstResults(requests []keyedRequest) {
	s.t.Helper()
	for _, r := range requests {
		for _, n := range s.Nodes {
			answer, err := rig.Post[string](s.t.Context(), n.WithKey(r.key), r.path, r.body)
			// A later release may add members, so the first answer is laid over this one.
			var got, want view.Detail
			err = cmp.Or(err, json.Unmarshal([]byte(answer), &got), json.Unmarshal([]byte(answer), &want), json.Unmarshal([]byte(r.answer), &want))
			if err != nil || !reflect.DeepEqual(got, want) {
				s.t.Fatalf("a repeated request did not get its first result on %s: %v\n got %s\nwant %s", n.Name, err, answer, r.answer)
			}
		}
	}
}

// wantCallsRepeatedBy makes a follower the leader, which must call the slow backend and
// feed again, with the same webhook-id and body as the first time.
func (s *site) wantCallsRepeatedBy(follower *rig.Node) {
	s.t.Helper()
	backend, feed := len(s.slowBackend.Calls()), len(s.slowFeed.Calls())
	s.lead(follower)
	s.awaitCall(s.slowBackend, backend)
	s.awaitCall(s.slowFeed, feed)
}

func (s *site) awaitCall(slow *rig.Backend, after int) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		if len(slow.Calls()) == after {
			return errors.New("a queued call has not been made")
		}
		return nil
	})
	if ids := s.wantOneBodyEach(slow); ids != 1 {
		s.t.Fatalf("one queued call came under %d webhook-ids", ids)
	}
}

// wantOneBodyEach returns the number of webhook-ids.
func (s *site) wantOneBodyEach(receiver *rig.Backend) int {
	s.t.Helper()
	bodies := map[string]string{}
	for _, call := range receiver.Calls() {
		if first, ok := bodies[call.WebhookID]; ok && first != call.Body {
			s.t.Fatalf("one webhook-id came with two bodies:\n%s\n%s", first, call.Body)
		}
		bodies[call.WebhookID] = call.Body
	}
	return len(bodies)
}
