package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// The names of a Company's sections, and its group.
const (
	AppName = "ops"
	BotName = "oncall"
	ChatID  = "wr-oncall"
)

// Company is a simulated WeCom with an app, a bot, and a group of everybody.
type Company struct {
	Sim            *wecomsim.Sim
	App            *wecomsim.App
	Bot            *wecomsim.Bot
	Users          []string // u0001, u0002 and so on
	APIURL, BotURL string
	// AppConfig is more lines for the app's section, such as adopt.
	AppConfig string
}

// NewCompany starts a simulator on loopback. Close its Sim when done.
func NewCompany(config wecomsim.Config, people int) (*Company, error) {
	crowd := wecomsim.Crowd(people)
	for i := range crowd {
		crowd[i].Name = Name(crowd[i].ID)
	}
	c := &Company{Sim: wecomsim.New(config), Users: wecomsim.IDs(crowd)}
	c.Sim.AddUsers(crowd...)
	c.App, c.Bot = c.Sim.AddApp(wecomsim.AppConfig{}), c.Sim.AddBot(wecomsim.BotConfig{})
	c.Bot.AddChat(ChatID, c.Users...)
	c.Bot.Activate(ChatID)
	var err error
	if c.APIURL, c.BotURL, err = c.Sim.Listen("127.0.0.1:0"); err != nil {
		c.Sim.Close()
		return nil, err
	}
	return c, nil
}

// Name is a user's name in a Company: 员工0001 for u0001.
func Name(user string) string { return "员工" + strings.TrimPrefix(user, "u") }

// Sections is the company's part of a node's file.
func (c *Company) Sections() string {
	return fmt.Sprintf(`[apps.%s]
corp_id = %q
agent_id = %d
secret = %q
token = %q
aes_key = %q
api_url = %q
%s

[bots.%s]
bot_id = %q
secret = %q
url = %q
app = %[1]q
`, AppName, c.Sim.CorpID(), c.App.AgentID, c.App.Secret, c.App.Token, c.App.AESKey, c.APIURL, c.AppConfig,
		BotName, c.Bot.ID, c.Bot.Secret, c.BotURL)
}

// CallBack puts these nodes behind the app's load balancer.
func (c *Company) CallBack(nodes ...*Node) {
	c.App.SetCallbackURLs(view.Map(nodes, (*Node).CallbackURL)...)
}

// Await waits until a card has reached a person, and returns their newest copy.
func Await(ctx context.Context, board *wecomsim.Board, cardID, user string) (found wecomsim.Card, err error) {
	err = Poll(ctx, Patience, func() error {
		// The task_id of each of a card's sends starts with the card's id.
		for _, found = range slices.Backward(board.Inbox(user)) {
			if strings.HasPrefix(found.TaskID, cardID) {
				return nil
			}
		}
		return fmt.Errorf("card %s has not reached %s", cardID, user)
	})
	return found, err
}
