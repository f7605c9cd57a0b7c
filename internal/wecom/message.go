package wecom

import (
	"context"
	"strconv"
	"strings"

	"dibs/internal/card"
	"dibs/internal/face"
)

// Sent is what WeCom says of a send that it accepted.
type Sent struct {
	// Code allows one redraw. A notice without a menu gets none.
	Code string
	// Unreachable lists, in lower case, the named users who got nothing.
	Unreachable []string
}

type sendRequest struct {
	Users       string   `json:"touser,omitempty"`
	Departments string   `json:"toparty,omitempty"`
	Tags        string   `json:"totag,omitempty"`
	Type        string   `json:"msgtype"`
	AgentID     int64    `json:"agentid"`
	Card        cardJSON `json:"template_card"`
}

// Send posts a card to at most 1,000 users, 100 departments and 100 tags. After
// an error of class Retry or Gateway, send again with the same task id:
// DuplicateTask then means that the first try arrived.
func (c *Client) Send(ctx context.Context, to card.Audience, taskID string, f face.Face) (Sent, error) {
	body := sendRequest{Users: "@all", Type: "template_card", AgentID: c.settings.AgentID, Card: newCard(appLengths(), taskID, f)}
	if !to.Everyone {
		body.Users, body.Departments, body.Tags = strings.Join(to.Users, "|"), joinIDs(to.Departments), joinIDs(to.Tags)
	}
	var response struct {
		ID                 string `json:"msgid"`
		Code               string `json:"response_code"`
		InvalidUsers       string `json:"invaliduser"`
		UnlicensedUsers    string `json:"unlicenseduser"`
		InvalidDepartments string `json:"invalidparty"`
		InvalidTags        string `json:"invalidtag"`
	}
	if err := c.call(ctx, request{path: "message/send", body: body, purpose: forSend}, &response); err != nil {
		return Sent{}, err
	}
	if response.InvalidDepartments != "" || response.InvalidTags != "" {
		c.log.Warn("a card missed departments or tags that do not exist or are outside the app's visible range",
			"task", taskID, "departments", response.InvalidDepartments, "tags", response.InvalidTags)
	}
	sent := Sent{Code: response.Code}
	for user := range strings.SplitSeq(response.InvalidUsers+"|"+response.UnlicensedUsers, "|") {
		if user != "" {
			sent.Unreachable = append(sent.Unreachable, strings.ToLower(user))
		}
	}
	return sent, nil
}

func joinIDs(ids []int64) string {
	parts := make([]string, len(ids))
	for i, id := range ids {
		parts[i] = strconv.FormatInt(id, 10)
	}
	return strings.Join(parts, "|")
}

type updateRequest struct {
	AgentID int64  `json:"agentid"`
	Code    string `json:"response_code"`
	All     int    `json:"atall"`
	Button  struct {
		Text string `json:"replace_name"`
	} `json:"button,omitzero"`
	Card face.Face `json:"template_card,omitzero"`
}

// Update spends a response code to redraw every copy of the send it came from.
func (c *Client) Update(ctx context.Context, code string, f face.Face) error {
	body := updateRequest{AgentID: c.settings.AgentID, Code: code, All: 1}
	if f = appLengths().fit(f); f.ButtonOnly() {
		body.Button.Text = f.ReplaceText
	} else {
		// Only a reply is documented to lock this drop-down.
		f.Selection.Disabled = false
		body.Card = f
	}
	return c.call(ctx, request{path: "message/update_template_card", body: body, purpose: forRedraw, limit: c.quota.update, secret: code}, &struct{}{})
}
