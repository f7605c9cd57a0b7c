package cluster

import (
	"context"

	"dibs/store"
)

// RaiseFormat moves the cluster to this release's format if every member supports it,
// and returns the format now in use. Older releases cannot run in it afterwards.
func (c *Cluster) RaiseFormat(ctx context.Context) (int, error) {
	if err := c.Sync(ctx); err != nil {
		return 0, err
	}
	current, err := c.format()
	if err != nil {
		return 0, err
	}
	if err := c.allSupport(ctx, store.Format); err != nil {
		return current, err
	}
	if current < store.Format {
		if _, err := store.Do(ctx, c, store.RaiseFormat{To: store.Format}); err != nil {
			return current, err
		}
	}
	return store.Format, nil
}

func (c *Cluster) allSupport(ctx context.Context, format int) error {
	for _, a := range c.greet(ctx, c.servers()) {
		if a.Err != nil {
			return refuse("every member must take part, and %s does not answer; start it or remove it: %v", a.Member, a.Err)
		}
		if a.Value.Format < format {
			return refuse("%s supports only format %d, not %d; upgrade it first", a.Member, a.Value.Format, format)
		}
	}
	return nil
}

func (c *Cluster) format() (format int, err error) {
	err = c.Store().View(func(tx *store.Tx) error {
		format = tx.Format()
		return nil
	})
	return format, err
}
