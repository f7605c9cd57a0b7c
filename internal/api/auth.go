package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"net/http"
	"slices"
	"strings"

	"dibs/internal/card"
)

// Role is what a client may do.
type Role string

// The roles.
const (
	RoleSend  Role = "send"  // makes cards, and sees and changes only its own
	RoleRead  Role = "read"  // sees cards, the queue and the status
	RoleAdmin Role = "admin" // does everything
)

// Client is a caller of the API. If all four lists are nil it may use whatever
// is configured. Otherwise, whatever its role, it uses only what they name, and
// sees only the cards of those apps and bots, and its own.
type Client struct {
	// Tokens are all valid at once, so that one can replace another.
	Tokens                       []string
	Role                         Role
	Apps, Bots, Backends, Alerts []string
}

type credential struct {
	digest [sha256.Size]byte
	name   string
	Client
}

// caller is the client behind a request, with the settings it was admitted under.
type caller struct {
	*credential
	setup *setup
}

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

func bearerToken(r *http.Request) string {
	scheme, value, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(value)
}

// identify compares digests, and all of them, so that its time tells nothing of
// any token, not even the length.
func (s *setup) identify(token string) (c caller, known bool) {
	digest := sha256.Sum256([]byte(token))
	for i := range s.credentials {
		if subtle.ConstantTimeCompare(digest[:], s.credentials[i].digest[:]) == 1 {
			c, known = caller{&s.credentials[i], s}, true
		}
	}
	return c, known && token != ""
}

func (c caller) unscoped() bool {
	return c.Apps == nil && c.Bots == nil && c.Backends == nil && c.Alerts == nil
}

// mayUse reports whether a destination is within the scope.
func (c caller) mayUse(d card.Destination) bool {
	scopes := map[card.DestinationKind][]string{card.App: c.Apps, card.Bot: c.Bots, card.Backend: c.Backends, card.Alerts: c.Alerts}
	return c.unscoped() || slices.Contains(scopes[d.Kind()], d.Name())
}

// usable lists the configured names of one kind that are within the scope.
func (c caller) usable(kind card.DestinationKind) []string {
	names := []string{}
	for _, d := range c.setup.Destinations {
		if d.Kind() == kind && c.mayUse(d) {
			names = append(names, d.Name())
		}
	}
	slices.Sort(names)
	return names
}

// usableAlerts are those in the client's list or, if it has none, those whose
// cards it could have posted itself.
func (c caller) usableAlerts() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.setup.Alerts)), func(name string) bool {
		if c.Alerts != nil {
			return !slices.Contains(c.Alerts, name)
		}
		return !c.mayUse(c.setup.Alerts[name].Channel)
	})
}

func (c caller) sees(spec *card.Spec) bool {
	return spec.Client == c.name || c.Role != RoleSend && c.mayUse(spec.Channel)
}
