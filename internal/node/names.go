package node

import (
	"dibs/internal/card"
	"dibs/internal/people"
)

// Namer names the people on a channel's cards.
func (n *Node) Namer(channel card.Destination) people.Namer {
	return n.names.For(channel, n.config.Load().Bots[channel.Name()].App)
}
