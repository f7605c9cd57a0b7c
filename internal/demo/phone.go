package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"dibs/internal/wecomsim"
	"dibs/internal/wecomsim/playground"
)

// arrivalWait lets a script press a card that it has only just asked for.
const arrivalWait = 5 * time.Second

// copyOf waits for a person's copy of a card, from the app or in the group.
func (d *demo) copyOf(ctx context.Context, id, user string) (board *wecomsim.Board, found wecomsim.Card, err error) {
	if _, ok := d.sim.User(user); !ok {
		return nil, found, fmt.Errorf("there is no user %q; try user=zhangsan, or u0001 to u%04d", user, staffSize)
	}
	if id == "" {
		d.awaitNewest(ctx)
	}
	arrived := playground.Poll(ctx, arrivalWait, func() bool {
		for _, board = range d.boards() {
			// The task_id of each of a card's sends starts with the card's id.
			for _, found = range slices.Backward(board.Inbox(user)) {
				if strings.HasPrefix(found.TaskID, id) {
					return true
				}
			}
		}
		return false
	})
	if !arrived {
		return nil, found, fmt.Errorf("the card has not reached %s", user)
	}
	return board, found, nil
}

func (d *demo) look(r *http.Request) (string, error) {
	return readUntil(r, func(want string) (string, bool, error) {
		_, card, err := d.copyOf(r.Context(), r.FormValue("card"), r.FormValue("user"))
		return card.Text(), strings.Contains(card.Text(), want), err
	})
}

// copies lists each face of a card with the number of phones that show it.
func (c *company) copies(r *http.Request) (string, error) {
	id := r.FormValue("card")
	if id == "" {
		return "", errors.New("say which card, as in card=dibs_01J")
	}
	return readUntil(r, func(want string) (string, bool, error) {
		counts := c.faces(id)
		if len(counts) == 0 {
			return "no phone has this card", false, nil
		}
		var text strings.Builder
		all := true
		for _, face := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "== phones: %d\n%s\n", counts[face], face)
			all = all && strings.Contains(face, want)
		}
		return text.String(), all, nil
	})
}

// faces counts the copies of all of a card's sends by their text.
func (c *company) faces(id string) map[string]int {
	counts := map[string]int{}
	for _, board := range c.boards() {
		for _, task := range board.TaskIDs() {
			if !strings.HasPrefix(task, id) {
				continue
			}
			for _, card := range board.Copies(task) {
				counts[card.Text()]++
			}
		}
	}
	return counts
}

func (c *company) boards() []*wecomsim.Board { return []*wecomsim.Board{&c.app.Board, &c.bot.Board} }

func (d *demo) press(r *http.Request) (string, error) {
	user := r.FormValue("user")
	var board *wecomsim.Board
	var card wecomsim.Card
	var key string
	var err error
	// The button may be one that a redraw is about to bring.
	playground.Poll(r.Context(), arrivalWait, func() bool {
		if board, card, err = d.copyOf(r.Context(), r.FormValue("card"), user); err != nil {
			return true
		}
		key, err = buttonKey(card, r.FormValue("button"))
		return err == nil || !card.Pressable()
	})
	if err != nil {
		return "", err
	}
	var selections []wecomsim.Selection
	for _, choice := range r.Form["select"] {
		question, options, _ := strings.Cut(choice, ":")
		selections = append(selections, wecomsim.Select(question, strings.Split(options, ",")...))
	}
	reply, err := board.Press(r.Context(), card.TaskID, user, key, selections...)
	if err == nil && reply.Status > http.StatusOK {
		err = fmt.Errorf("dibs answered the press with status %d", reply.Status)
	}
	return reply.Text(), err
}

// buttonKey finds a button by its text or its key. Keys that carry a round,
// such as "done:2", go by the word alone.
func buttonKey(card wecomsim.Card, button string) (string, error) {
	var live []string
	for _, control := range card.Controls() {
		word := strings.TrimRight(control.Key, "0123456789:._-")
		if slices.Contains([]string{"", control.Text, control.Key, word}, button) {
			return control.Key, nil
		}
		live = append(live, fmt.Sprintf("%s (%s)", control.Key, control.Text))
	}
	if len(live) == 0 {
		return "", errors.New("nothing on this copy can be pressed any more:\n" + card.Text())
	}
	return "", fmt.Errorf("the card has no button %q, only %s", button, strings.Join(live, ", "))
}

// sendForeign sends a card past dibs, as an older system would, and returns
// its task_id.
func (c *company) sendForeign(r *http.Request) (string, error) {
	card := wecomsim.Card{
		Type:      wecomsim.ButtonInteraction,
		TaskID:    cmp.Or(r.FormValue("task_id"), "legacy_"+rand.Text()),
		MainTitle: &wecomsim.Heading{Title: cmp.Or(r.FormValue("title"), "旧系统的工单")},
		Buttons:   []wecomsim.Button{{Text: "抢单", Key: "claim"}},
	}
	users := c.phones
	if to := r.FormValue("to"); to != "" {
		users = strings.Split(to, ",")
	}
	_, err := c.app.SendForeign(card, users...)
	return card.TaskID, err
}
