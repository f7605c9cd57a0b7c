package node

import (
	"context"

	"dibs/internal/card"
	"dibs/internal/wecom"
)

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
