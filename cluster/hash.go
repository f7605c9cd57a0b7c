package cluster

import (
	"context"

	"dibs/store"
)

const callHash = "cluster.hash"

// Hash is a digest of a store's logical contents. Two at one index must be equal.
type Hash struct {
	Index uint64 `json:"index"`
	Sum   string `json:"sum"`
}

// Hash reads the whole of this node's store.
func (c *Cluster) Hash() (hash Hash, err error) {
	err = c.Store().View(func(tx *store.Tx) error {
		hash = Hash{Index: tx.Position().Index, Sum: tx.Hash()}
		return nil
	})
	return hash, err
}

// Hashes asks every member for its Hash. The indexes agree only in a quiet cluster.
func (c *Cluster) Hashes(ctx context.Context) []Answer[Hash] {
	return AskAll[Hash](ctx, c, callHash, none{})
}

func (c *Cluster) answerHash(context.Context, none) (Hash, error) { return c.Hash() }
