package page

import (
	"net/http"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/store"
)

// listed is how many cards a list shows at once.
const listed = 30

type list struct {
	Name, Title, Empty string
	Items              []item
	// More is the address of the rest, if there may be any.
	More string
}

type item struct {
	face.Headline
	Address string
}

// The names of the lists, which are also their addresses.
const (
	waiting = "waiting"
	held    = "held"
	asked   = "asked"
)

func (v *visit) listOf(tx *store.Tx, name string, cards store.Listing) list {
	l := list{Name: name}
	switch name {
	case waiting:
		l.Title, l.Empty = v.say("待我处理", "Waiting for you"), v.say("没有等你处理的卡片。", "Nothing waits for you.")
	case held:
		l.Title, l.Empty = v.say("我接的单", "You hold"), v.say("你手上没有单。", "You hold nothing.")
	case asked:
		l.Title, l.Empty = v.say("我发起的", "You asked for"), v.say("最近没有你发起的申请。", "You have asked for nothing lately.")
	}
	for _, c := range cards.Cards {
		l.Items = append(l.Items, item{v.painter.Headline(c, v.names(tx)), v.base + cardPath(c.ID)})
	}
	if !cards.Next.IsZero() {
		l.More = v.base + "lists/" + name + "?before=" + cards.Next.String()
	}
	return l
}

type homePage struct {
	Name   string
	Lists  []list
	Shifts []shift
}

func (v *visit) home() error {
	var page homePage
	err := v.read(func(tx *store.Tx) (err error) {
		inbox := tx.Inbox(v.channel, v.user, listed)
		page.Name = v.names(tx)(v.user)
		page.Lists = []list{v.listOf(tx, waiting, inbox.Waiting), v.listOf(tx, held, inbox.Held), v.listOf(tx, asked, inbox.Asked)}
		page.Lists[2].More = v.base + "lists/" + asked
		page.Shifts, err = v.shifts(tx)
		return err
	})
	if err == nil {
		v.render(http.StatusOK, "home", page)
	}
	return err
}

// list shows the whole of one list, a page at a time.
func (v *visit) list() error {
	name := v.r.PathValue("list")
	filter, known := map[string]store.Filter{
		waiting: {Pending: v.user}, held: {Winner: v.user, State: card.Held}, asked: {Requester: v.user},
	}[name]
	if filter.Channel = v.channel; !known {
		return noSuchPage
	}
	if err := v.spendEffort(); err != nil {
		return err
	}
	var before card.ID
	if id, ok := card.ParseID(v.r.URL.Query().Get("before")); ok {
		before = id
	}
	var page list
	err := v.read(func(tx *store.Tx) error {
		page = v.listOf(tx, name, tx.Listing(filter, before, listed))
		return nil
	})
	if err == nil {
		v.render(http.StatusOK, "list", page)
	}
	return err
}
