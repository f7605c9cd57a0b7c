package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strconv"
	"strings"
	"time"

	"dibs/store"
)

const (
	// keyLife is how long an Idempotency-Key is remembered.
	keyLife = 24 * time.Hour
	// attemptLife covers the repeats that a node itself makes through an election.
	attemptLife = time.Minute
	maxKey      = 256
)

// Keyed is the header that makes a POST safe to repeat.
type Keyed struct {
	Key string `header:"Idempotency-Key" doc:"Up to 256 characters, quoted or not. For 24 hours, the same request from this client with this key gets its first result, and another request gets 422."`
}

// once makes the request, which its parts describe, take effect a single time.
// They are compared as decoded, so spacing and the order of fields do not count.
func (k Keyed) once(ctx context.Context, parts ...any) (store.Once, error) {
	if k.Key == "" {
		return store.Once{Key: rand.Text(), Lasts: attemptLife}, nil
	}
	return k.onceIfKeyed(ctx, parts...)
}

// onceIfKeyed is once for a command that a node can safely repeat as it is.
func (k Keyed) onceIfKeyed(ctx context.Context, parts ...any) (store.Once, error) {
	if k.Key == "" {
		return store.Once{}, nil
	}
	key := k.Key
	if unquoted, err := strconv.Unquote(key); err == nil && strings.HasPrefix(key, `"`) {
		key = unquoted
	}
	if key == "" || len(key) > maxKey {
		return store.Once{}, invalid("header.Idempotency-Key", "must be 1 to "+strconv.Itoa(maxKey)+" bytes; a UUID is a good key")
	}
	digest, err := fingerprint(parts...)
	// Quoting keeps any bytes valid text, and one client's keys apart from another's.
	return store.Once{Key: strconv.Quote(callerOf(ctx).name) + strconv.Quote(key), Fingerprint: digest, Lasts: keyLife}, err
}

// fingerprint must give a request the same digest in every release, or a repeat
// that spans an upgrade would be taken for another request. So a field that is
// added to any of the parts must be left out of their JSON while it is unused.
func fingerprint(parts ...any) ([]byte, error) {
	digest := sha256.New()
	err := encodeJSON(digest, parts)
	return digest.Sum(nil), err
}

// step is the Once of the nth command of a request that needs several. The
// first has the request's own key, so that a key used for another is noticed.
func step(o store.Once, n int, name string) store.Once {
	if n > 0 {
		o.Key += name
	}
	return o
}
