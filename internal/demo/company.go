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
	staffSize = 3000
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

// people are five whom examples can name, who carry tag 1, and the staff u0001
// to u3000, of whom the first 200 are department 2. No name contains another.
func people() []wecomsim.User {
	leads := []int{1}
	users := []wecomsim.User{
		{ID: "zhangsan", Name: "张三", Tags: leads},
		{ID: "lisi", Name: "李四", Tags: leads},
		{ID: "wangwu", Name: "王五", Tags: leads},
		{ID: "zhaoliu", Name: "赵六", Tags: leads},
		{ID: "sunqi", Name: "孙七", Tags: leads},
	}
	// The lengths are coprime, so no name comes twice in 23 × 13 × 11.
	surnames, first, second := []rune("王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢"), []rune("子文思嘉雨晓志明海若景书天"), []rune("涵轩宁华然远清瑞安平阳")
	for i, user := range wecomsim.Crowd(staffSize) {
		user.Name = string([]rune{surnames[i%len(surnames)], first[i%len(first)], second[i%len(second)]})
		if i < 200 {
			user.Departments = []int{2}
		}
		users = append(users, user)
	}
	return users
}

func (c *company) name(id string) string {
	user, _ := c.sim.User(id)
	return user.Name
}

// sections is what an operator of this company would append to each node's file.
func (c *company) sections(erp *erp) string {
	return fmt.Sprintf(`[apps.ops]
corp_id = %q
agent_id = %d
secret = %q
token = %q
aes_key = %q
api_url = %q
adopt = { keys = ["claim"] }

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
`, c.sim.CorpID(), c.app.AgentID, c.app.Secret, c.app.Token, c.app.AESKey, c.apiURL,
		c.bot.ID, c.bot.Secret, c.botURL, erp.url, erp.secret)
}

func newSigningSecret() string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
}
