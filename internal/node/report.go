package node

import (
	"context"
	"time"

	"dibs/internal/bot"
	"dibs/internal/card"
	"dibs/internal/press"
	"dibs/internal/view"
	"dibs/internal/wecom"
)

// Report is this node's part of the cluster's status. It waits for nothing.
func (n *Node) Report() view.Report {
	var r view.Report
	if n.cluster.IsLeader() {
		r.Bots = view.Map(n.bots.Status(), func(s bot.Status) view.Bot {
			return view.Bot{Name: s.Name, Connected: s.Connected, Evicted: s.Evicted, EvictedAt: s.EvictedAt.UTC(), Error: s.LastError}
		})
	}
	_, newest, failure := n.backups.state()
	r.Backup = view.Backup{Node: n.first.Name, Last: newest.UTC()}
	if failure != nil {
		r.Backup.Error = failure.Error()
	}
	r.Replies = view.Map(n.presses.Recent(), func(i press.Interval) view.Replies {
		return view.Replies{Start: i.Start.UTC(), Count: i.Count, MeanMS: millis(i.Total) / float64(i.Count), MaxMS: millis(i.Max)}
	})
	return r
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// UserName is the name that a channel's cards show for a user, as far as it is
// known without waiting.
func (n *Node) UserName(channel card.Destination, user string) string {
	client, ok := n.directory(channel)
	switch bot := channel.Kind() == card.Bot; {
	case ok && bot:
		return client.CachedBotName(user)
	case ok:
		return client.CachedName(user)
	case bot:
		return wecom.ShortID(user)
	}
	return user
}

// AwaitUserName is UserName, but waits for WeCom's answer until ctx ends.
func (n *Node) AwaitUserName(ctx context.Context, channel card.Destination, user string) string {
	client, ok := n.directory(channel)
	switch {
	case !ok:
		return n.UserName(channel, user)
	case channel.Kind() == card.Bot:
		return client.BotName(ctx, user)
	}
	return client.Name(ctx, user)
}

// directory is the app that looks up a channel's people.
func (n *Node) directory(channel card.Destination) (*wecom.Client, bool) {
	if channel.Kind() == card.Bot {
		return n.apps.Client(n.config.Load().Bots[channel.Name()].App)
	}
	return n.apps.Client(channel.Name())
}
