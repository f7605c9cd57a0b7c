package updater

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// maxSilences bounds Alertmanager's list, at some 50,000 silences.
const maxSilences = 32 << 20

type silence struct {
	Matchers  []matcher `json:"matchers"`
	StartsAt  time.Time `json:"startsAt"`
	EndsAt    time.Time `json:"endsAt"`
	CreatedBy string    `json:"createdBy"`
	Comment   string    `json:"comment"`
}

type matcher struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	IsRegex bool   `json:"isRegex"`
	IsEqual bool   `json:"isEqual"`
}

// silence makes the silence that an alert's side button stands for. Alertmanager
// would make a second one for a repeated request, so every run first looks for
// a silence whose comment names the card.
func (w *work) silence(j *store.ActJob) error {
	c, err := w.card(j.Then)
	if err != nil {
		return err
	}
	wanted, err := silenceFor(c, j.Then.Event.Event)
	if err != nil {
		return hopeless(err)
	}
	address, err := url.JoinPath(w.target.endpoint.url, "api/v2/silences")
	if err != nil {
		return blocked(withoutURL(err))
	}
	made, err := w.silenced(address, c.ID)
	if err == nil && !made {
		err = w.postSilence(address, wanted)
	}
	if err != nil {
		return err
	}
	return commit(w.term, store.Finish{Job: w.head.Ref()})
}

func silenceFor(c card.Card, pressed card.Event) (silence, error) {
	var labels map[string]string
	if err := json.Unmarshal(c.Spec.Action.Payload, &labels); err != nil {
		return silence{}, fmt.Errorf("read the labels to silence: %w", err)
	}
	s := silence{
		StartsAt: pressed.At.Time(), EndsAt: pressed.At.Add(c.Spec.Action.Lasts).Time(),
		CreatedBy: pressed.Actor, Comment: "Silenced from WeCom card " + c.ID.String(),
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		s.Matchers = append(s.Matchers, matcher{Name: name, Value: labels[name], IsEqual: true})
	}
	return s, nil
}

func (w *work) silenced(address string, id card.ID) (bool, error) {
	a, err := w.target.endpoint.do(w.ctx, http.MethodGet, address, http.Header{}, nil, maxSilences)
	if err != nil {
		return false, err
	}
	if !a.ok() {
		return false, a.setback()
	}
	var all []struct{ Comment string }
	if err := json.Unmarshal(a.body, &all); err != nil {
		return false, failed(fmt.Errorf("the answer is not a list of silences; check alertmanager_url: %w", err))
	}
	return slices.ContainsFunc(all, func(s struct{ Comment string }) bool { return strings.Contains(s.Comment, id.String()) }), nil
}

func (w *work) postSilence(address string, s silence) error {
	if !s.EndsAt.After(time.Now()) {
		return hopeless(errors.New("the silence would have ended by now; drop this job"))
	}
	body, err := json.Marshal(s)
	if err != nil {
		return hopeless(err)
	}
	a, err := w.target.endpoint.do(w.ctx, http.MethodPost, address, http.Header{}, body, maxAnswer)
	switch {
	case err != nil || a.ok():
		return err
	case a.status == http.StatusBadRequest || a.status == http.StatusUnprocessableEntity:
		return hopeless(fmt.Errorf("the silence was refused: %s", a.body))
	default:
		return a.setback()
	}
}
