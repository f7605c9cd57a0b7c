package wecomsim

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"
)

// A botClient plays the bot's server.
type botClient struct {
	*fixture
	bot  *Bot
	conn *websocket.Conn
}

type received struct {
	Headers headers
	Errcode int
	Body    callbackBody
}

// withBot runs a test with a subscribed bot in the active group "wr1".
func withBot(t *testing.T, switches Switches, cfg BotConfig, test func(botClient)) {
	t.Helper()
	inBubble(t, switches, func(f *fixture) {
		bot := f.sim.AddBot(cfg)
		bot.AddChat("wr1", "zhangsan", "lisi")
		bot.Activate("wr1")
		test(botClient{fixture: f, bot: bot}.reconnect())
	})
}

func (c botClient) reconnect() botClient {
	dialer := websocket.Dialer{NetDialContext: c.sim.Dial}
	conn, response, err := dialer.Dial("ws://wecom", nil)
	c.check(err)
	response.Body.Close()
	c.conn = conn
	equal(c, c.command(BotSubscribe, "s", fmt.Sprintf(`"bot_id":%q,"secret":"wrong"`, c.bot.ID)), 853000)
	equal(c, c.command(BotSubscribe, "s", fmt.Sprintf(`"bot_id":%q,"secret":%q`, c.bot.ID, c.bot.Secret)), 0)
	return c
}

func (c botClient) write(cmd Endpoint, reqID, body string) {
	if body != "" {
		body = `,"body":{` + body + "}"
	}
	c.check(c.conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, `{"cmd":%q,"headers":{"req_id":%q}%s}`, cmd, reqID, body)))
}

func (c botClient) read() (frame received) {
	c.Helper()
	c.check(c.conn.ReadJSON(&frame))
	return frame
}

// command returns the errcode of the frame's ack.
func (c botClient) command(cmd Endpoint, reqID, body string) int {
	c.Helper()
	c.write(cmd, reqID, body)
	ack := c.read()
	equal(c, ack.Headers.ReqID, reqID)
	return ack.Errcode
}

func cardTo(chatID, taskID string) string {
	return fmt.Sprintf(`"chatid":%q,"msgtype":"template_card","template_card":{"task_id":%q,%s}`, chatID, taskID, claimCard)
}

// click presses the card "t", and returns the event and the coming reply.
func (c botClient) click(user string) (received, <-chan Reply) {
	press, err := c.bot.Prepare("t", user, "claim")
	c.check(err)
	replies := make(chan Reply, 1)
	go func() { replies <- press.Deliver(c.Context()) }()
	return c.read(), replies
}

func (c botClient) retitle(event received, title, extra string) int {
	card := strings.Replace(claimCard, "工单", title, 1)
	return c.command(BotUpdate, event.Headers.ReqID, `"response_type":"update_template_card","template_card":{"task_id":"t",`+card+"}"+extra)
}

func (c botClient) titles() string {
	copies := c.bot.Copies("t")
	return copies["ZhangSan"].Title() + " " + copies["lisi"].Title()
}

func TestBot_HandshakeIsCaseSensitive(t *testing.T) {
	const handshake = "GET / HTTP/1.1\r\nHost: wecom\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
		"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
	for request, want := range map[string]int{
		handshake: http.StatusSwitchingProtocols,
		strings.ReplaceAll(handshake, "WebSocket-", "Websocket-"): http.StatusNotFound,
		strings.ReplaceAll(handshake, "Upgrade:", "upgrade:"):     http.StatusNotFound,
		strings.ReplaceAll(handshake, "GET /", "GET /ws"):         http.StatusNotFound,
	} {
		inBubble(t, Switches{}, func(f *fixture) {
			conn, err := f.sim.Dial(f.Context(), "", "")
			f.check(err)
			defer conn.Close()
			_, err = io.WriteString(conn, request)
			f.check(err)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			f.check(err)
			defer response.Body.Close()
			equal(f, response.StatusCode, want)
		})
	}
}

func TestBot_SecondConnectionEvictsTheFirst(t *testing.T) {
	withBot(t, Switches{BotEvictionLinger: 2 * time.Second}, BotConfig{}, func(first botClient) {
		second := first.reconnect()
		equal(first, first.read().Body.Event.Type, "disconnected_event")
		equal(first, first.command(BotPing, "p", ""), 0)
		equal(first, first.command(BotSend, "a", cardTo("wr1", "t")), 846609)
		start := time.Now()
		_, _, err := first.conn.ReadMessage()
		equal(first, err != nil, true)
		equal(first, time.Since(start), 2*time.Second)
		equal(first, second.command(BotSend, "a", cardTo("wr1", "t")), 0)
		first.wantViolations(0)
	})
}

func TestBot_MentionActivatesAChat(t *testing.T) {
	withBot(t, Switches{}, BotConfig{}, func(c botClient) {
		c.bot.AddChat("wr2", "lisi")
		equal(c, c.command(BotSend, "a", cardTo("wr2", "t")), 846607)
		answers := make(chan string, 1)
		go func() {
			text, err := c.bot.Mention(c.Context(), "wr2", "lisi", "id?")
			answers <- fmt.Sprint(text, err)
		}()
		mention := c.read()
		equal(c, mention.Body.ChatID+mention.Body.Text.Content, "wr2@dibs id?")
		c.command(BotRespond, mention.Headers.ReqID, `"msgtype":"markdown","markdown":{"content":"wr2"}`)
		equal(c, <-answers, "wr2<nil>")
		equal(c, c.command(BotSend, "a", cardTo("wr2", "t")), 0)
		equal(c, len(c.bot.Messages("wr2", "lisi")), 3)
	})
}

func TestBot_SendRules(t *testing.T) {
	withBot(t, Switches{}, BotConfig{}, func(c botClient) {
		equal(c, c.command(BotSend, "a", cardTo("nowhere", "t")), 93006)
		equal(c, c.command(BotSend, "a", `"chatid":"wr1","msgtype":"text","text":{"content":"x"}`), 40008)
		c.bot.SetRemoved("wr1", true)
		equal(c, c.command(BotSend, "a", cardTo("wr1", "t")), 93001)
		c.bot.SetRemoved("wr1", false)
		for i := range perMinute {
			equal(c, c.command(BotSend, "a", cardTo("wr1", fmt.Sprint(i))), 0)
		}
		equal(c, c.command(BotSend, "a", cardTo("wr1", "t")), 846607)
		time.Sleep(time.Minute)
		equal(c, c.command(BotSend, "a", cardTo("wr1", "0")), 42014)
		equal(c, c.command(BotSend, "a", cardTo("wr1", "t")), 0)
		c.wantViolations(2)
	})
}

func TestBot_UpdateForOneOrEverybody(t *testing.T) {
	for sticks, want := range map[bool]string{false: "all all", true: "all own"} {
		withBot(t, Switches{BotPersonalCopySticks: sticks}, BotConfig{EncryptedIDs: true}, func(c botClient) {
			c.command(BotSend, "a", cardTo("wr1", "t"))
			event, replies := c.click("lisi")
			id := event.Body.From.UserID
			equal(c, fmt.Sprint(id[:2], len(id)), "wo32")
			equal(c, c.retitle(event, "own", `,"userids":["lisi"]`), 40003)
			equal(c, c.retitle(event, "own", `,"userids":["`+id+`"]`), 0)
			equal(c, (<-replies).Everybody, false)
			equal(c, c.retitle(event, "again", ""), 846606)
			equal(c, c.titles(), "工单 own")

			event, replies = c.click("zhangsan")
			equal(c, c.retitle(event, "all", ""), 0)
			equal(c, (<-replies).Everybody, true)
			equal(c, c.titles(), want)
		})
	}
}

func TestBot_UpdateAfterFiveSecondsChangesNothing(t *testing.T) {
	withBot(t, Switches{}, BotConfig{}, func(c botClient) {
		c.command(BotSend, "a", cardTo("wr1", "t"))
		event, replies := c.click("lisi")
		equal(c, (<-replies).Err, ErrUnanswered)
		equal(c, c.retitle(event, "late", ""), 846604)
		equal(c, c.titles(), "工单 工单")
	})
}

func TestBot_ClicksAcrossAnOutage(t *testing.T) {
	for anySocket, want := range map[bool]int{false: 846605, true: 0} {
		withBot(t, Switches{BotAnswerOnAnySocket: anySocket}, BotConfig{}, func(c botClient) {
			c.command(BotSend, "a", cardTo("wr1", "t"))
			event, replies := c.click("lisi")
			c.bot.Disconnect()
			_, err := c.bot.Press(c.Context(), "t", "zhangsan", "claim")
			equal(c, err, ErrNoSocket)
			equal(c, c.reconnect().retitle(event, "new", ""), want)
			<-replies
		})
	}
}

func TestBot_LostAndDelayedAcks(t *testing.T) {
	withBot(t, Switches{}, BotConfig{}, func(c botClient) {
		c.sim.FailNext(BotSend, Fault{LoseResponse: true}, Fault{DelayAfter: time.Second})
		c.write(BotSend, "lost", cardTo("wr1", "a"))
		c.write(BotSend, "slow", cardTo("wr1", "b"))
		equal(c, c.command(BotPing, "quick", ""), 0)
		equal(c, c.read().Headers.ReqID, "slow")
		equal(c, c.bot.Sent(), 2)
	})
}

func TestBot_SilenceClosesTheSocket(t *testing.T) {
	withBot(t, Switches{}, BotConfig{}, func(c botClient) {
		time.Sleep(silenceLimit - time.Second)
		equal(c, c.bot.Connected(), true)
		time.Sleep(time.Second)
		synctest.Wait()
		equal(c, c.bot.Connected(), false)
	})
}
