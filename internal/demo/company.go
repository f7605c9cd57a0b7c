package demo

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"dibs/internal/wecomsim"
)

const (
	chatID    = "wr-oncall"
	crowdSize = 500
)

// company is the simulated WeCom company.
type company struct {
	sim            *wecomsim.Sim
	app            *wecomsim.App
	bot            *wecomsim.Bot
	apiURL, botURL string
	phones         []string // the people whom the examples name
	crowd          []string // those who race, and the members of the group
}

func newCompany(crowd int) (*company, error) {
	people := people()
	c := &company{sim: wecomsim.New(wecomsim.Config{}), phones: wecomsim.IDs(people[:3]), crowd: wecomsim.IDs(people[:crowd])}
	c.sim.PutDepartments(departments...)
	c.sim.PutTags(tags...)
	c.sim.AddUsers(people...)
	c.app = c.sim.AddApp(wecomsim.AppConfig{})
	c.bot = c.sim.AddBot(wecomsim.BotConfig{})
	c.bot.AddChat(chatID, c.crowd...)
	c.bot.Activate(chatID)
	var err error
	if c.apiURL, c.botURL, err = c.sim.Listen("127.0.0.1:0"); err != nil {
		c.sim.Close()
	}
	return c, err
}

func (c *company) name(id string) string {
	user, _ := c.sim.User(id)
	return user.Name
}

// sections is what an operator of this company would append to each node's file.
func (c *company) sections(erp *erp, pageURL, alertmanagerURL string) string {
	return fmt.Sprintf(`[apps.ops]
corp_id = %q
agent_id = %d
secret = %q
token = %q
aes_key = %q
api_url = %q
adopt = { keys = ["claim"] }
page_url = %q
oauth_url = %q

[bots.oncall]
bot_id = %q
secret = %q
url = %q
app = "ops"

[backends.erp]
url = %q
secret = %q
events = ["claimed", "approved", "rejected", "closed", "released", "escalated", "done", "expired", "cancelled", "failed"]

[alerts.prod]
app = "ops"
to = { users = ["zhangsan", "lisi", "wangwu"] }
alertmanager_url = %q
`, c.sim.CorpID(), c.app.AgentID, c.app.Secret, c.app.Token, c.app.AESKey, c.apiURL, pageURL, c.apiURL+wecomsim.AuthorizePath,
		c.bot.ID, c.bot.Secret, c.botURL, erp.url, erp.secret, alertmanagerURL)
}

func newSigningSecret() string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
}
