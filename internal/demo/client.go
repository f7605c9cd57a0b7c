package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/internal/wecomsim/playground"
)

// winner is the one winner that the cluster has stored for a card.
func (d *demo) winner(ctx context.Context, id string) (string, error) {
	var c view.Card
	if err := d.call(ctx, http.MethodGet, "/v1/cards/"+id, nil, &c); err != nil {
		return "", err
	}
	if len(c.Winners) != 1 {
		return "", fmt.Errorf("a promise was broken: the card has %d winners", len(c.Winners))
	}
	return c.Winners[0], nil
}

// refused reports whether a person's press, made since some time, did not count.
func (d *demo) refused(ctx context.Context, taskID, user string, since time.Time) (refused bool) {
	var events view.Page[view.Event]
	query := url.Values{"since": {since.UTC().Format(time.RFC3339Nano)}}
	id, _, _ := card.ParseTaskID(taskID)
	_ = d.call(ctx, http.MethodGet, "/v1/cards/"+id.String()+"/events?"+query.Encode(), nil, &events) // It only picks a colour.
	for _, e := range events.Items {
		if e.Actor == user && e.Verdict != "" {
			refused = !e.Verdict.Counted() && e.Verdict != card.VerdictRefreshed
		}
	}
	return refused
}

// RoundTrip stands for the proxy in front of the callback ports.
func (d *demo) RoundTrip(r *http.Request) (*http.Response, error) {
	place, err := d.nodes.anyRunning()
	if err != nil {
		return nil, err
	}
	passed := r.Clone(r.Context())
	passed.URL.Host = place.CallbackAddress()
	response, err := d.client.Transport.RoundTrip(passed)
	if err == nil {
		response.Request = r
	}
	return response, err
}

// awaitNewest gives the card that was last asked for time to leave the queue,
// so that a script which goes straight on does not press the one before it.
func (d *demo) awaitNewest(ctx context.Context) {
	playground.Poll(ctx, arrivalWait, func() bool {
		var newest view.Page[view.Detail]
		err := d.call(ctx, http.MethodGet, "/v1/cards?limit=1", nil, &newest)
		return err != nil || len(newest.Items) == 0 || newest.Items[0].Delivery.State != card.Queued
	})
}

func (d *demo) call(ctx context.Context, method, path string, in, out any) error {
	place, err := d.nodes.anyRunning()
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+place.APIAddress()+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+Token)
	response, err := d.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := json.NewDecoder(io.LimitReader(response.Body, 1<<20))
	if response.StatusCode/100 == 2 {
		return answer.Decode(out)
	}
	var problem struct{ Detail string }
	_ = answer.Decode(&problem) // the status alone says enough
	return fmt.Errorf("%s: %s", response.Status, problem.Detail)
}
