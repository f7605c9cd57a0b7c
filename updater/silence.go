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

	"dibs/internal/alert"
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
	wanted, err := silenceFor(c, j)
	if err != nil {
		return hopeless(err)
	}
	address, err := url.JoinPath(w.target.endpoint.url, "api/v2/silences")
	if err != nil {
		return blocked(withoutURL(err))
	}
	made, err := w.silenced(address, wanted)
	if err == nil && !made {
		err = w.postSilence(address, wanted)
	}
	if err != nil {
		return err
	}
	return commit(w.term, store.Finish{Job: w.head.Ref()})
}

func silenceFor(c card.Card, j *store.ActJob) (silence, error) {
	labels, pressed := map[string]string{}, j.Then.Event
	for _, label := range j.Labels {
		labels[label.Name] = label.Value
	}
	if len(labels) == 0 && json.Unmarshal(c.Spec.Action.Payload, &labels) != nil {
		return silence{}, errors.New("the alerts have no label in common, so a silence would match all others too")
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

func (w *work) silenced(address string, wanted silence) (bool, error) {
	a, err := w.target.endpoint.do(w.ctx, http.MethodGet, address, http.Header{}, nil, maxSilences)
	if err != nil {
		return false, err
	}
	if !a.ok() {
		return false, a.setback()
	}
	var all []silence
	if err := json.Unmarshal(a.body, &all); err != nil {
		return false, failed(fmt.Errorf("the answer is not a list of silences; check alertmanager_url: %w", err))
	}
	// A card that is held can be silenced again once its first silence is over.
	made := func(s silence) bool {
		return strings.Contains(s.Comment, wanted.Comment) && (s.EndsAt.IsZero() || s.EndsAt.After(wanted.StartsAt))
	}
	return slices.ContainsFunc(all, made), nil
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

// checkRuns is how often a check is tried before its alerts are taken to be firing.
const checkRuns = 3

// check asks Alertmanager which of a card's alerts have outlasted their silence.
func (w *work) check(j *store.CheckJob) error {
	firing, muted, err := w.alertsMatching(j.Labels)
	switch {
	case err == nil && muted: // Somebody has made the silence longer, or the clocks differ.
		return postponed(min(backoff(j.Runs), 5*time.Minute))
	case err != nil && j.Runs < checkRuns:
		return postponed(backoff(j.Runs))
	case err != nil:
		w.Logger.Warn("could not ask Alertmanager about a silence that has run out, so its alerts are taken to be firing", "card", j.Card, "error", err)
	}
	return commit(w.term, store.Checked{Job: j.Ref(), Firing: firing, Unknown: err != nil})
}

func (w *work) alertsMatching(labels []card.Field) (identities []uint64, muted bool, err error) {
	address, err := url.JoinPath(w.target.endpoint.url, "api/v2/alerts")
	if err != nil {
		return nil, false, withoutURL(err)
	}
	query := url.Values{}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, label := range labels {
		query.Add("filter", label.Name+`="`+escape.Replace(label.Value)+`"`)
	}
	a, err := w.target.endpoint.do(w.ctx, http.MethodGet, address+"?"+query.Encode(), http.Header{}, nil, maxSilences)
	if err == nil && !a.ok() {
		err = a.setback()
	}
	if err == nil {
		identities, muted, err = alert.Identities(a.body)
	}
	if len(identities) > 2*alert.MaxAlerts {
		return nil, false, errors.New("too many alerts match")
	}
	return identities, muted, err
}
