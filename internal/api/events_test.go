package api_test

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
)

// stream reads server-sent events as a browser does.
type stream struct {
	t      *testing.T
	lines  *bufio.Scanner
	lastID string
}

func follow(t *testing.T, c apitest.Client, path string) *stream {
	t.Helper()
	response := c.With("Accept", "text/event-stream").Open("GET "+path, "")
	t.Cleanup(func() { response.Body.Close() })
	if kind := response.Header.Get("Content-Type"); response.StatusCode != http.StatusOK || kind != "text/event-stream" {
		t.Fatalf("%s: %s, %s", path, response.Status, kind)
	}
	return &stream{t: t, lines: bufio.NewScanner(response.Body)}
}

// message reads one message, which holds no event if it only moves the id.
func (s *stream) message() (events []view.Event, open bool) {
	for s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); field {
		case "id":
			s.lastID = value
		case "data":
			events = append(events, view.Event{})
			if err := json.Unmarshal([]byte(value), &events[len(events)-1]); err != nil {
				s.t.Fatal(err)
			}
		case "":
			return events, true
		}
	}
	if err := s.lines.Err(); err != nil {
		s.t.Fatal(err)
	}
	return nil, false
}

func (s *stream) next() (view.Event, bool) {
	for {
		if events, open := s.message(); len(events) > 0 {
			return events[0], true
		} else if !open {
			return view.Event{}, false
		}
	}
}

// through reads until the stream has reached a cursor.
func (s *stream) through(cursor string) (all []view.Event) {
	s.t.Helper()
	place := func(cursor string) int {
		text, _ := base64.RawURLEncoding.DecodeString(cursor)
		n, _ := strconv.Atoi(string(text[strings.LastIndex(string(text), ":")+1:]))
		return n
	}
	for place(s.lastID) < place(cursor) {
		events, open := s.message()
		if !open {
			s.t.Fatal("the stream ended")
		}
		all = append(all, events...)
	}
	return all
}

func types(events []view.Event) []string {
	return view.Map(events, func(e view.Event) string { return strings.TrimSpace(e.Type + " " + e.Actor + " " + string(e.Verdict)) })
}

// quiet is a site that sends nothing, so that only a test makes events.
func quiet(t *testing.T) *apitest.Site {
	s := start(t)
	s.Post("/v1/queue/app:ops/pause", "").Want(http.StatusOK)
	return s
}

func TestEvents_TellACardsStory(t *testing.T) {
	s := start(t)
	id := s.Create(`"rule": "approve", "need": 2, "requester": "zhangsan", "ref": "R"`)
	path := "/v1/cards/" + id + "/events"
	s.Await(path, "card.sent")
	s.Create("")
	s.Press(id, "zhangsan", "approve")
	s.Press(id, "lisi", "approve")
	s.Press(id, "wangwu", "reject")

	events := everyPage[view.Event](s.Client, path+"?limit=2")
	story := slices.DeleteFunc(types(events), func(kind string) bool { return kind == "card.redrawn" })
	same(t, "timeline", story[:6], []string{
		"card.created", "card.sent", "card.pressed zhangsan own_request", "card.pressed lisi approved", "card.pressed wangwu rejected", "card.rejected wangwu",
	})
	timeline := follow(t, s.Client, path)
	for _, want := range events {
		if got, _ := timeline.next(); got.ID != want.ID || got.CardID != id || got.Ref != "R" {
			t.Errorf("the stream has %+v in place of %+v", got, want)
		}
	}
}

func TestEvents_PagesGoOnFromTheEndOrFromATime(t *testing.T) {
	s := quiet(t)
	page := func(query string) view.Page[view.Event] {
		return apitest.Read[view.Page[view.Event]](s.Get("/v1/events?"+query), http.StatusOK)
	}
	cursor := page("").NextCursor
	var all []view.Event
	for range 5 {
		id := s.Create("")
		news := page("cursor=" + cursor)
		if len(news.Items) != 1 || news.Items[0].CardID != id || news.More {
			t.Fatalf("after card %s: %+v", id, news)
		}
		cursor, all = news.NextCursor, append(all, news.Items[0])
		pastMillisecond(news.Items[0].Timestamp)
	}
	for i, e := range all {
		same(t, "since an event", page("since="+e.Timestamp.Format(time.RFC3339Nano)).Items, all[i:])
		same(t, "since just after it", everyPage[view.Event](s.Client, "/v1/events?limit=1&since="+e.Timestamp.Add(time.Millisecond).Format(time.RFC3339Nano)), all[i+1:])
	}
}

func TestEvents_AStreamStartsAtThePresentAndResumes(t *testing.T) {
	s := quiet(t)
	want := func(events *stream, id string) {
		t.Helper()
		if e, _ := events.next(); e.CardID != id {
			t.Fatalf("got %+v, want an event of %s", e, id)
		}
	}
	old := s.Create("")
	live := follow(t, s.Client, "/v1/events")
	first := s.Create(`"ref": "data: x"`)
	want(live, first)

	// A node that stops ends its streams, and nothing is lost meanwhile.
	s.Nodes[0].Stop()
	if e, ok := live.next(); ok {
		t.Fatalf("the stream went on with %+v", e)
	}
	s.Nodes[0].Start()
	s.Await("/readyz", "ok")
	second, third := s.Create(""), s.Create("")
	resumed := []*stream{
		follow(t, s.With("Last-Event-ID", live.lastID), "/v1/events?limit=1"),
		follow(t, s.Client, "/v1/events?cursor="+live.lastID),
	}
	fourth := s.Create("")
	for _, events := range resumed {
		want(events, second)
		want(events, third)
		want(events, fourth)
	}
	want(follow(t, s.Client, "/v1/events?since=2020-01-01T00:00:00Z"), old)
}

func TestEvents_StreamsAreBounded(t *testing.T) {
	s := quiet(t)
	for range 128 {
		follow(t, s.Client, "/v1/events")
	}
	refused := s.With("Accept", "text/event-stream").Get("/v1/events").Want(http.StatusServiceUnavailable, "128 event streams")
	same(t, "Retry-After", refused.Header.Get("Retry-After"), "1")
	s.Get("/v1/events").Want(http.StatusOK)
}
