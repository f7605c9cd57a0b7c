package people

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/card"
	"dibs/internal/wecom"
	"dibs/store"
)

const (
	// namesWait is how long names are worth waiting for before ids will do.
	namesWait   = 3 * time.Second
	namesAtOnce = 8
)

// Names is the one lookup of names. The stored directory answers first, and
// WeCom is asked only about those whom it lacks.
type Names struct {
	Store *store.Store
	Apps  *wecom.Apps
}

// Namer names the people of one channel.
type Namer struct {
	store  *store.Store
	app    card.Destination
	client *wecom.Client // nil if the channel has no app
	inChat bool
}

// For returns a channel's Namer. A bot's people are known to botApp, if it has one.
func (n Names) For(channel card.Destination, botApp string) Namer {
	namer := Namer{store: n.Store, app: channel, inChat: channel.Kind() == card.Bot}
	if namer.inChat {
		namer.app = card.App.Named(botApp)
	}
	namer.client, _ = n.Apps.Client(namer.app.Name())
	return namer
}

// Name is the name to show for a user, or else the id. It never waits: a name
// that is missing is fetched for next time. Inside a transaction use NameIn,
// since a second one could deadlock with the install of a snapshot.
func (n Namer) Name(user string) string { return n.name(user, n.stored) }

// NameIn is Name for a caller that has a transaction open.
func (n Namer) NameIn(tx *store.Tx, user string) string {
	return n.name(user, tx.Directory(n.app).Member)
}

func (n Namer) name(user string, stored func(user string) (store.Member, bool)) string {
	m, listed := stored(user)
	if !listed && n.encrypted(user) {
		// Whoever wants the id wants the name next.
		real, pending := n.client.CachedRealID(user, n.fetchName)
		if pending {
			return wecom.ShortID(user)
		}
		user = cmp.Or(real, user)
		m, listed = stored(user)
	}
	if !listed && n.client != nil {
		m.Name = n.client.CachedName(user)
	}
	if n.inChat {
		user = wecom.ShortID(user)
	}
	return cmp.Or(m.Name, user)
}

// Await waits a few seconds at most, until Name has all that it can learn of users.
func (n Namer) Await(ctx context.Context, users []string) {
	ctx, cancel := context.WithTimeout(ctx, namesWait)
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(namesAtOnce)
	for _, user := range users {
		if n.client == nil || n.listed(user) {
			continue
		}
		asking.Go(func() error {
			if n.encrypted(user) {
				user = cmp.Or(n.client.RealID(ctx, user), user)
			}
			if !n.listed(user) {
				n.client.Name(ctx, user)
			}
			return nil
		})
	}
	_ = asking.Wait()
}

// encrypted reports whether an id is worth decrypting.
func (n Namer) encrypted(user string) bool {
	return n.inChat && n.client != nil && wecom.LooksEncrypted(user)
}

func (n Namer) fetchName(user string) {
	if !n.listed(user) {
		n.client.CachedName(user)
	}
}

func (n Namer) listed(user string) bool {
	_, listed := n.stored(user)
	return listed
}

func (n Namer) stored(user string) (store.Member, bool) { return n.store.Member(n.app, user) }
