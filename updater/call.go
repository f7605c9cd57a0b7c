package updater

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// call tells a backend of one event. The body comes from what was frozen at the
// commit, so it is the same at every attempt and on every node.
func (w *work) call(j *store.CallJob) error {
	if len(j.Unidentified) > 0 {
		return w.identifyFirst(j)
	}
	c, err := w.card(j.Then)
	if err != nil {
		return err
	}
	event := j.Then.Event
	data := view.CallOf(c, j.Then)
	a, err := postSigned(w.ctx, w.target.endpoint, event.ID(), "card."+string(event.Type), event.At, data)
	switch {
	case err != nil:
		return err
	case a.status == http.StatusAccepted: // it will call /complete
		return commit(w.term, store.Finish{Job: w.head.Ref()})
	case a.ok():
		return commit(w.term, store.Answered{Job: w.head.Ref(), Result: w.result(a.body)})
	case a.status == http.StatusUnprocessableEntity:
		return commit(w.term, store.Answered{Job: w.head.Ref(), Refusal: refusal(a.body)})
	default:
		return a.setback()
	}
}

// result reads what a backend wants drawn. The work is done whatever the body
// holds, so a part that cannot be drawn is left out and the rest is kept.
func (w *work) result(body []byte) *card.Result {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return nil // such as "ok"
	}
	var given view.Result
	problems := json.Unmarshal(body, &given)
	whole, kept := given.Stored(), card.Result{}
	keep := func(more card.Result) {
		err := more.Check()
		if problems = cmp.Or(problems, err); err == nil {
			kept = more
		}
	}
	keep(card.Result{Text: whole.Text})
	keep(card.Result{Text: kept.Text, Link: whole.Link})
	for _, field := range whole.Fields {
		keep(card.Result{Text: kept.Text, Link: kept.Link, Fields: append(kept.Fields, field)})
	}
	if problems != nil {
		w.Logger.Warn("part of a backend's result cannot be drawn", "destination", w.head.Destination, "card", w.head.Card, "error", problems)
	}
	if kept.Text == "" && kept.Link == "" && len(kept.Fields) == 0 {
		return nil
	}
	return &kept
}

func refusal(body []byte) string {
	var problem struct {
		Detail string `json:"detail"`
	}
	if json.Unmarshal(body, &problem) != nil || problem.Detail == "" {
		return "the backend refused it (422)"
	}
	return errorText(errors.New(problem.Detail))
}
