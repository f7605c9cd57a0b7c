package api

import (
	"context"
	"encoding/json"

	"dibs/internal/view"
	"dibs/internal/wecom"
	"dibs/store"
)

func (s *Server) previewCard(ctx context.Context, in *body[view.NewCard]) (*body[view.Preview], error) {
	create, err := s.prepareCard(ctx, in.Body)
	if err != nil {
		return nil, err
	}
	var p store.Preview
	err = s.read(ctx, func(tx *store.Tx) error {
		if err := store.Validate(store.Encode(create), tx.Format()); err != nil {
			return err
		}
		var refusal *store.Refusal
		if p, refusal = tx.Preview(create, now()); refusal != nil {
			return refused(refusal)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	drawn := callerOf(ctx).setup.Painter.Face(p.Card, s.node.Namer(create.Spec.Channel).Name)
	face, err := json.Marshal(wecom.AsSent(drawn, create.Spec.InChat()))
	return answer(view.Preview{Face: face, People: p.People, Unlisted: p.Unlisted, Strangers: view.List(p.Strangers)}, err)
}
