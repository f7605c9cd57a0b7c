package wecomsim

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// checkLimit is how long WeCom waits for the answer to a URL check.
const checkLimit = time.Second

// CheckURL runs the check that WeCom makes when an admin saves a callback URL.
func (a *App) CheckURL(ctx context.Context, target string) error {
	echo := rand.Text()
	query, ciphertext := a.seal(echo)
	query.Set("echostr", ciphertext)
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	reply := a.exchange(ctx, http.MethodGet, target, query, "")
	switch {
	case reply.Err != nil:
		return fmt.Errorf("URL check: %w", reply.Err)
	case reply.Status != http.StatusOK || string(reply.Body) != echo:
		return fmt.Errorf("URL check: got status %d and %q, want 200 and %q", reply.Status, reply.Body, echo)
	}
	return nil
}

// Say delivers a chat message that a person types to the app.
func (a *App) Say(ctx context.Context, user, text string) Reply {
	a.sim.mu.Lock()
	a.sim.serial++
	id := a.sim.serial
	a.sim.mu.Unlock()
	return a.notify(ctx, user, cdata("MsgType", "text")+cdata("Content", text)+fmt.Sprintf("<MsgId>%d</MsgId>", id))
}

// Event delivers an event that has nothing to do with cards, such as
// "enter_agent" or "click".
func (a *App) Event(ctx context.Context, user, event, key string) Reply {
	return a.notify(ctx, user, eventFields(event)+cdata("EventKey", key))
}

// notify delivers a message whose answer is decrypted if possible, but not judged.
func (a *App) notify(ctx context.Context, user, fields string) Reply {
	message := a.message(user, time.Now(), fields)
	reply := a.callBack(ctx, "", false, func(int) string { return message })
	reply.User = user
	reply.Plain, _ = a.unseal(reply.Body)
	return reply
}

func (a *App) deliver(ctx context.Context, press Press) Reply {
	switches := a.sim.currentSwitches()
	reply := a.callBack(ctx, press.url, press.once, func(attempt int) string {
		if attempt > 1 && switches.FreshCodeOnRepeat {
			press = press.WithFreshCode()
		}
		return a.message(press.User, press.At, cardEvent(press, switches))
	})
	if reply.Err == nil && reply.Status == http.StatusOK && len(reply.Body) > 0 {
		if reply.Err = a.acceptReply(press, &reply); reply.Err != nil {
			a.sim.reportViolation("passive reply", reply.Err)
		}
	}
	return reply
}

// callBack posts a message, and repeats it while it goes unanswered.
func (a *App) callBack(ctx context.Context, target string, once bool, message func(attempt int) string) Reply {
	switches := a.sim.currentSwitches()
	attempts := 4
	if once {
		attempts = 1
	} else if switches.ThreeDeliveries {
		attempts = 3
	}
	start := time.Now()
	for attempt := 1; ; attempt++ {
		began := time.Now()
		reply := a.attempt(ctx, target, message(attempt))
		reply.Attempts, reply.Took = attempt, time.Since(start)
		answered := reply.Err == nil && (reply.Status == http.StatusOK || !switches.RepeatNon200)
		if answered || attempt == attempts || ctx.Err() != nil {
			return reply
		}
		if !switches.RepeatAtOnce && !a.sim.sleep(ctx, answerLimit-time.Since(began)) {
			return reply
		}
	}
}

// attempt is one delivery, by way of the load balancer unless target is set.
func (a *App) attempt(ctx context.Context, target, message string) Reply {
	ctx, cancel := context.WithTimeoutCause(ctx, answerLimit, ErrUnanswered)
	defer cancel()
	query, ciphertext := a.seal(message)
	body := "<xml>" + cdata("ToUserName", a.sim.corpID) + cdata("Encrypt", ciphertext) + cdata("AgentID", strconv.Itoa(a.AgentID)) + "</xml>"
	targets := []string{target}
	if target == "" {
		targets = a.balance()
	}
	reply := Reply{Err: errors.New("the app has no callback URL")}
	for _, target := range targets {
		reply = a.exchange(ctx, http.MethodPost, target, query, body)
		if ctx.Err() != nil {
			return Reply{URL: target, Err: context.Cause(ctx)}
		}
		if reply.Err == nil {
			break
		}
	}
	return reply
}

// balance returns the callback URLs, starting with the one whose turn it is.
func (a *App) balance() []string {
	a.sim.mu.Lock()
	defer a.sim.mu.Unlock()
	if len(a.urls) == 0 {
		return nil
	}
	first := a.turn % len(a.urls)
	a.turn++
	return slices.Concat(a.urls[first:], a.urls[:first])
}

// exchange makes one request. Like WeCom, it follows no redirect.
func (a *App) exchange(ctx context.Context, method, target string, query url.Values, body string) Reply {
	reply := Reply{URL: target}
	request, err := http.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	if err != nil {
		reply.Err = err
		return reply
	}
	request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+query.Encode(), "&")
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "text/xml")
	}
	response, err := a.sim.transport.RoundTrip(request)
	if err != nil {
		reply.Err = err
		return reply
	}
	defer response.Body.Close()
	reply.Status = response.StatusCode
	reply.Body, reply.Err = io.ReadAll(io.LimitReader(response.Body, maxBody))
	return reply
}

// seal encrypts a message and returns it with the query that signs it.
func (a *App) seal(message string) (query url.Values, ciphertext string) {
	var salt [saltSize]byte
	rand.Read(salt[:])
	ciphertext = a.sealer.seal(salt, []byte(message))
	timestamp, nonce := strconv.FormatInt(time.Now().Unix(), 10), rand.Text()[:10]
	signature := a.sealer.sign(timestamp, nonce, ciphertext)
	return url.Values{"msg_signature": {signature}, "timestamp": {timestamp}, "nonce": {nonce}}, ciphertext
}

func (a *App) message(user string, at time.Time, fields string) string {
	if user != system {
		user = a.sim.currentSwitches().UserCase.apply(user)
	}
	return fmt.Sprintf("<xml>%s%s<CreateTime>%d</CreateTime>%s<AgentID>%d</AgentID></xml>",
		cdata("ToUserName", a.sim.corpID), cdata("FromUserName", user), at.Unix(), fields, a.AgentID)
}

func cardEvent(press Press, switches Switches) string {
	event := "template_card_event"
	if press.menu {
		event = "template_card_menu_event"
	}
	fields := eventFields(event) + cdata("EventKey", press.Key) +
		cdata("TaskId", press.TaskID) + cdata("CardType", press.cardType) + cdata("ResponseCode", press.Code)
	if press.menu || len(press.Selections) == 0 && !switches.EmptySelectedItems {
		return fields
	}
	tag := "OptionId"
	if switches.MisspeltOptionIDs {
		tag = "OpitonId"
	}
	var items strings.Builder
	for _, selection := range press.Selections {
		var ids strings.Builder
		for _, id := range selection.Options {
			ids.WriteString(cdata(tag, id))
		}
		items.WriteString(wrap("SelectedItem", cdata("QuestionKey", selection.Question)+wrap(tag+"s", ids.String())))
	}
	return fields + wrap("SelectedItems", items.String())
}

func wrap(tag, inner string) string { return "<" + tag + ">" + inner + "</" + tag + ">" }

func cdata(tag, text string) string {
	return wrap(tag, "<![CDATA["+strings.ReplaceAll(text, "]]>", "]]]]><![CDATA[>")+"]]>")
}
