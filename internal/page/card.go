package page

import (
	"net/http"
	"slices"
	"strconv"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/store"
)

// pressField names the buttons that press. Those that give orders are named by their verb.
const pressField = "key"

type cardPage struct {
	face.Sheet
	Address string
	Steps   []step
	History []entry
	// Chose is the visitor's own answer.
	Chose string

	Token     string
	Questions []question
	Buttons   []face.Button
	// Search is nil unless the visitor may hand over.
	Search *search
}

type question struct {
	card.Question
	Field string
}

// questionField is not the question's own key, which could be any other field's name.
func questionField(i int) string { return "q" + strconv.Itoa(i+1) }

// find is the only way to a card. One that is not the user's looks like one that does not exist.
func (v *visit) find(tx *store.Tx) (card.Card, card.Part, error) {
	if id, ok := card.ParseID(v.r.PathValue("id")); ok {
		if c, part, theirs := tx.Part(v.channel, id, v.user); theirs {
			return c, part, nil
		}
	}
	return card.Card{}, card.Part{}, noSuchPage
}

func (v *visit) card() error {
	var page cardPage
	var c card.Card
	err := v.read(func(tx *store.Tx) (err error) {
		var part card.Part
		if c, part, err = v.find(tx); err != nil {
			return err
		}
		page = cardPage{Sheet: v.painter.Sheet(c, v.names(tx)), Address: v.base + cardPath(c.ID), Steps: v.steps(tx, c), History: v.history(tx, c)}
		if own := part.Answer; own != nil && own.Round == c.Round {
			page.Chose = v.painter.Chose(c, own.Selections)
		}
		v.offerMoves(&page, c, part)
		page.Search, err = v.search(tx, c, c.Orders(part))
		return err
	})
	if err == nil && page.Search != nil {
		err = v.finishSearch(page.Search, c)
	}
	if err == nil {
		v.render(http.StatusOK, "card", page)
	}
	return err
}

func (v *visit) offerMoves(page *cardPage, c card.Card, part card.Part) {
	moves := c.Moves(part)
	page.Buttons = v.painter.Buttons(c, moves)
	var offers []offer
	for _, b := range page.Buttons {
		offers = append(offers, offer{pressField, b.Key})
	}
	page.Token = v.token(cardPath(c.ID), c.Round, offers)
	if slices.ContainsFunc(moves, answersQuestions) {
		for i, q := range v.painter.Questions(c) {
			page.Questions = append(page.Questions, question{q, questionField(i)})
		}
	}
}

func answersQuestions(m card.Move) bool {
	return m == card.MoveClaim || m == card.MoveApprove || m == card.MoveAnswer
}
