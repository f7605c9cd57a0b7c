package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/internal/wecomsim/playground"
)

// These samples take more than one call.

const (
	rotaPath = "/v1/rotas/ops"
	// floodSize is just over what a person may have of low cards in a minute.
	floodSize = 22
	// readingTime lets a visitor see a card before it is edited.
	readingTime = 2 * time.Second
)

// setRota has the phones' owners take a day each, beginning with 张三, now.
func (d *demo) setRota(ctx context.Context) error {
	start := time.Now().In(time.FixedZone("", 8*60*60)).Format("2006-01-02T15:00")
	return d.call(ctx, http.MethodPut, rotaPath, view.Rota{
		App: "ops", TimeZone: "Asia/Shanghai", Fallback: []string{"sunqi"}, Layers: []view.Layer{{Users: d.phones, Start: start, Turn: "1d"}},
	}, &view.Rota{})
}

// askForCover does so for the rest of the present shift.
func (d *demo) askForCover(ctx context.Context) (string, error) {
	var rota view.Rota
	if err := d.call(ctx, http.MethodGet, rotaPath, nil, &rota); err != nil {
		return "", err
	}
	now := rota.Shifts[0]
	var created view.Card
	err := d.call(ctx, http.MethodPost, rotaPath+"/cover", view.Stretch{User: now.Users[0], End: now.End.Format(time.RFC3339)}, &created)
	return created.ID, err
}

// sendAndEdit has a colleague press first, since an edit is drawn only if a code can be spared.
func (d *demo) sendAndEdit(ctx context.Context, r playground.Request) (string, error) {
	const colleague = "zhaoliu"
	r.Users = append([]string{colleague}, r.Users...)
	id, err := d.createSample(ctx, r)
	if err != nil {
		return "", err
	}
	if !d.app.Await(ctx, id, colleague) {
		return "", errors.New(d.nodes.say("卡片还在排队", "the card is still queued"))
	}
	if _, err := d.app.Press(ctx, id, colleague, string(card.MoveClaim)); err != nil {
		return "", err
	}
	select {
	case <-time.After(readingTime):
	case <-ctx.Done():
	}
	edit := view.Edit{
		Title: new(d.nodes.say("机房搬迁，改到周日", "Server move: now on Sunday")),
		Text:  new(d.nodes.say("周六停电检修，改为周日上午九点。", "The power is off on Saturday. Meet at 9 am.")),
	}
	return id, d.call(ctx, http.MethodPatch, "/v1/cards/"+id, edit, &view.Card{})
}

// floodAndOvertake fills one person's share for notices, and then sends them an urgent card.
func (d *demo) floodAndOvertake(ctx context.Context, r playground.Request) (string, error) {
	r.Users = r.Users[len(r.Users)-1:]
	for i := range floodSize {
		title := fmt.Sprintf(d.nodes.say("日报 %d/%d", "Daily report %d/%d"), i+1, floodSize)
		if _, err := d.create(ctx, view.NewCard{App: "ops", Rule: card.RuleNotice, Title: title, To: view.Audience{Users: r.Users}}); err != nil {
			return "", err
		}
	}
	return d.createSample(ctx, r)
}
