package wecom

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

const (
	// WeCom promises no format for encrypted ids. Those seen have 32 characters.
	minEncryptedID   = 22
	maxIDsPerConvert = 1000
)

// LooksEncrypted reports whether a user id from a bot may be an encrypted one.
func LooksEncrypted(id string) bool { return len(id) >= minEncryptedID }

// ShortID is how to show a bot's user whose name is not known: by the id, or by
// the tail of one that looks encrypted, since those all begin alike.
func ShortID(id string) string {
	if !LooksEncrypted(id) || strings.ContainsAny(id, ".@") {
		return id
	}
	runes := []rune(id)
	return "…" + string(runes[max(0, len(runes)-6):])
}

// Name returns a user's display name, or "" if it is not known by the time that
// ctx ends.
func (c *Client) Name(ctx context.Context, user string) string {
	return c.names.get(ctx, strings.ToLower(user))
}

// CachedName is Name without the wait: a name that is missing is looked up in
// the background, for next time.
func (c *Client) CachedName(user string) string {
	name, _ := c.names.peek(strings.ToLower(user), nil)
	return name
}

// RealID is RealIDs for one id, cached. It returns "" as Name does.
func (c *Client) RealID(ctx context.Context, id string) string { return c.realIDs.get(ctx, id) }

// CachedRealID is RealID without the wait. If it starts a look-up, that gives its
// answer to then.
func (c *Client) CachedRealID(id string, then func(realID string)) (realID string, pending bool) {
	realID, again := c.realIDs.peek(id, then)
	return realID, realID == "" && again != nil
}

func (c *Client) fetchName(ctx context.Context, user string) (string, error) {
	var response struct {
		Name string `json:"name"`
	}
	err := c.call(ctx, request{path: "user/get", query: url.Values{"userid": {user}}, limit: c.quota.name}, &response)
	return cut(strings.TrimSpace(response.Name), 64), err
}

// RealIDs turns the encrypted ids that a bot receives into user ids. One that
// WeCom does not know, or that is outside the app's range, is left out.
func (c *Client) RealIDs(ctx context.Context, ids []string) (map[string]string, error) {
	realIDs := make(map[string]string, len(ids))
	for batch := range slices.Chunk(ids, maxIDsPerConvert) {
		body := struct {
			IDs []string `json:"open_userid_list"`
		}{batch}
		var response struct {
			Users []struct {
				Encrypted string `json:"open_userid"`
				ID        string `json:"userid"`
			} `json:"userid_list"`
		}
		if err := c.call(ctx, request{path: "batch/openuserid_to_userid", body: body, limit: c.quota.convert}, &response); err != nil {
			return nil, err
		}
		for _, user := range response.Users {
			realIDs[user.Encrypted] = user.ID
			c.realIDs.put(user.Encrypted, user.ID)
		}
	}
	return realIDs, nil
}

func (c *Client) fetchRealID(ctx context.Context, id string) (string, error) {
	realIDs, err := c.RealIDs(ctx, []string{id})
	return realIDs[id], err
}

// MembersByID is part of a reading: it fetches people one by one, and leaves out
// those who are not in the app's range.
func (c *Client) MembersByID(ctx context.Context, users []string) ([]Member, error) {
	return readEach(ctx, users, func(ctx context.Context, user string) (Member, error) {
		var m memberJSON
		err := c.read(ctx, "user/get", url.Values{"userid": {user}}, c.quota.details, &m)
		return m.member(), err
	})
}

// UserByMailbox is UserByMobile for a company mailbox, or for a personal one.
func (c *Client) UserByMailbox(ctx context.Context, email string, personal bool) (string, error) {
	body := contactRequest{Email: email, EmailType: 1}
	if personal {
		body.EmailType = 2
	}
	return c.userByContact(ctx, "user/get_userid_by_email", body)
}

// RefusesDirectory reports whether Probe failed only because the app may not read
// about people, which says nothing of whether it can send.
func RefusesDirectory(err error) bool {
	class, _ := classifyRead(CodeOf(err))
	return class == DirectoryRefused && CodeOf(err) != codeUntrustedIP
}
