package cluster

import (
	"context"

	"dibs/store"
)

// RaiseFormat moves the cluster to this release's format if every member supports it,
// and returns the format now in use. Older releases cannot run in it afterwards.
func (m *Membership) RaiseFormat(ctx context.Context) (int, error) {
	if err := m.replica.Sync(ctx); err != nil {
		return 0, err
	}
	current, err := m.replica.format()
	if err != nil {
		return 0, err
	}
	if err := m.allSupport(ctx, store.Format); err != nil {
		return current, err
	}
	if current < store.Format {
		if _, err := store.Do(ctx, m.replica, store.RaiseFormat{To: store.Format}); err != nil {
			return current, err
		}
	}
	return store.Format, nil
}

func (m *Membership) allSupport(ctx context.Context, format int) error {
	for _, a := range m.calls.greet(ctx, m.replica.servers()) {
		if a.Err != nil {
			return refuse("every member must take part, and %s does not answer; start it or remove it: %v", a.Member, a.Err)
		}
		if a.Value.Format < format {
			return refuse("%s supports only format %d, not %d; upgrade it first", a.Member, a.Value.Format, format)
		}
	}
	return nil
}
