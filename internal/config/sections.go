package config

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	tmplparse "text/template/parse"
	"time"
)

// readSections reads each kind of section after those that it may refer to.
func (c *Config) readSections(top *table) {
	c.Backends = sections(top, "backends", readBackend)
	c.Feeds = sections(top, "feeds", readFeed)
	c.Apps = sections(top, "apps", c.readApp)
	c.Bots = sections(top, "bots", c.readBot)
	c.Alerts = sections(top, "alerts", c.readAlert)
	c.Clients = sections(top, "clients", c.readClient)
	c.rejectShared(top)
}

// sections reads every [kind.NAME].
func sections[T any](top *table, kind string, read func(*table) T) map[string]T {
	all := top.sub(kind)
	out := map[string]T{}
	for _, name := range all.names() {
		expected := fmt.Sprintf("a section with a name, such as [%s.main], above this key", kind)
		if values, ok := get[map[string]any](all, name, expected); ok {
			out[name] = read(top.doc.open(join(kind, name), values))
		}
	}
	return out
}

// reference is the name of a [kind.NAME] section.
func reference[T any](kind string, defined map[string]T) shape {
	names := slices.Sorted(maps.Keys(defined))
	return shape{
		expected: fmt.Sprintf("the NAME of a section [%s.NAME] (this file has %s)", kind, cmp.Or(strings.Join(names, ", "), "none")),
		matches:  func(s string) bool { return slices.Contains(names, s) },
	}
}

func word(expected string) shape { return pattern(`[!-~]+`, expected+", without spaces").sized(1, 256) }

func readRetry(t *table) Retry {
	return Retry{
		Attempts: int(t.integer("attempts", 10, 1, 1000)),
		// A response code, and so the chance to redraw, lasts three days.
		RetryFor: t.duration("retry_for", 3*day, time.Second, 366*day),
	}
}

func readProxy(t *table) string { return t.text("proxy", "", proxyURL()) }

func (c *Config) readApp(t *table) App {
	t.require("agent_id", "the app's AgentId, a number")
	app := App{
		CorpID:     t.requiredText("corp_id", word("the company's id (企业ID)")),
		AgentID:    t.integer("agent_id", 0, 1, math.MaxInt32),
		Secret:     t.requiredSecret("secret", word("the app's Secret")),
		Keys:       readCallbackKeys(t),
		APIURL:     strings.TrimRight(t.text("api_url", "https://qyapi.weixin.qq.com", httpURL()), "/"),
		Proxy:      readProxy(t),
		Roots:      t.roots(),
		ForwardURL: t.text("forward_url", "", httpURL()),
		Retry:      readRetry(t),

		Directory:      t.boolean("directory", true),
		DirectoryEvery: t.duration("directory_every", time.Hour, time.Second, 366*day),
		DailyLimit:     int(t.integer("daily_limit", 0, 0, 1_000_000_000)),

		PageURL:  strings.TrimRight(t.text("page_url", "", siteURL()), "/"),
		OAuthURL: t.text("oauth_url", "https://open.weixin.qq.com/connect/oauth2/authorize", httpURL()),
		Proof:    readProof(t),
	}
	if t.has("adopt") {
		adopt := t.sub("adopt")
		app.Adopt = &Adopt{
			Keys:       adopt.texts("keys", pattern(`.+`, "a button's key")),
			TaskPrefix: adopt.text("task_prefix", "", anyText("the start of a task_id")),
			Backend:    adopt.text("backend", "", reference("backends", c.Backends)),
		}
		if len(app.Adopt.Keys) == 0 {
			adopt.fail("keys", `expected the keys of the buttons that claim, such as ["claim"]`)
		}
	}
	return app
}

// readProof takes only what looks like WeCom's file, since it is served to anybody.
func readProof(t *table) Proof {
	const key, most = "verify_file", 1024
	path := t.path(key, "")
	if path == "" {
		return Proof{}
	}
	name := filepath.Base(path)
	if !regexp.MustCompile(`^\w+_verify_[\w-]+\.txt$`).MatchString(name) {
		t.fail(key, "expected the file from WeCom's admin console under its own name, such as WW_verify_AbC123.txt")
		return Proof{}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.fail(key, "%v", err)
	} else if len(text) > most {
		t.fail(key, "is %d bytes, and WeCom's has one short line; download it again", len(text))
	}
	return Proof{name, strings.TrimPrefix(string(text), "\ufeff")}
}

func readCallbackKeys(t *table) []CallbackKey {
	tokens := t.rotating("token", pattern(`[A-Za-z0-9]{1,32}`, "the callback's Token: up to 32 letters and digits"))
	aesKeys := t.rotating("aes_key", pattern(`[A-Za-z0-9]{43}`, "the EncodingAESKey: exactly 43 letters and digits"))
	keys := []CallbackKey{{Token: tokens[0], AESKey: aesKeys[0]}}
	// WeCom changes the two in one step, so they rotate as a pair.
	if len(tokens) > 1 || len(aesKeys) > 1 {
		keys = append(keys, CallbackKey{Token: tokens[len(tokens)-1], AESKey: aesKeys[len(aesKeys)-1]})
	}
	return keys
}

func (c *Config) readBot(t *table) Bot {
	return Bot{
		BotID:  t.requiredText("bot_id", word("the bot's Bot ID")),
		Secret: t.requiredSecret("secret", word("the bot's Secret")),
		URL:    t.text("url", "wss://openws.work.weixin.qq.com", urlWith("wss", "ws")),
		Proxy:  readProxy(t),
		Roots:  t.roots(),
		App:    t.text("app", "", reference("apps", c.Apps)),
		Retry:  readRetry(t),
	}
}

func readEndpoint(t *table) Endpoint {
	return Endpoint{
		URL: t.requiredText("url", httpURL()),
		Secrets: t.rotating("secret", shape{
			expected: `"whsec_" and the base64 of 24 to 64 bytes (echo "whsec_$(openssl rand -base64 32)" makes one)`,
			matches: func(s string) bool {
				encoded, prefixed := strings.CutPrefix(s, "whsec_")
				key, err := base64.StdEncoding.DecodeString(encoded)
				return prefixed && err == nil && len(key) >= 24 && len(key) <= 64
			},
		}),
		Timeout: t.duration("timeout", 30*time.Second, 10*time.Millisecond, time.Hour),
		Roots:   t.roots(),
		Retry:   readRetry(t),
	}
}

func readBackend(t *table) Backend {
	backend := Backend{
		Endpoint: readEndpoint(t),
		Events:   []string{"claimed", "approved", "rejected", "closed", "released", "done", "expired", "cancelled", "failed"},
	}
	if !t.has("events") {
		return backend
	}
	known := oneOf(append(backend.Events, "escalated", "stuck", "step_approved", "assigned", "cosigned", "edited")...)
	// A backend sees "card.claimed", so that spelling is as good as "claimed".
	backend.Events = t.texts("events", shape{
		expected: known.expected,
		matches:  func(s string) bool { return known.matches(strings.TrimPrefix(s, "card.")) },
	})
	if len(backend.Events) == 0 {
		t.fail("events", "expected at least %s", known.expected)
	}
	for i, event := range backend.Events {
		backend.Events[i] = strings.TrimPrefix(event, "card.")
	}
	return backend
}

func readFeed(t *table) Feed {
	return Feed{Endpoint: readEndpoint(t), Window: t.duration("window", time.Second, 10*time.Millisecond, time.Hour)}
}

func (c *Config) readAlert(t *table) Alert {
	alert := Alert{
		App:             t.text("app", "", reference("apps", c.Apps)),
		Bot:             t.text("bot", "", reference("bots", c.Bots)),
		To:              readAudience(t, t.has("bot")),
		Title:           readTemplate(t, "title"),
		Text:            readTemplate(t, "text"),
		AlertmanagerURL: strings.TrimRight(t.text("alertmanager_url", "", httpURL()), "/"),
		Roots:           t.roots(),
		Silence:         t.duration("silence", 2*time.Hour, time.Minute, 30*day),
		Format:          t.text("format", "alertmanager", oneOf("alertmanager", "nightingale", "events")),
		HoldFor:         t.duration("hold_for", 0, time.Second, 30*day),
		RepeatAfter:     t.duration("repeat_after", 0, time.Second, 30*day),
	}
	if alert.Format != "alertmanager" && alert.AlertmanagerURL != "" {
		t.fail("alertmanager_url", "expected none with format = %q, whose alerts Alertmanager's labels cannot silence", alert.Format)
	}
	if t.has("app") == t.has("bot") {
		t.fail("app", "expected either app or bot")
	}
	var last time.Duration
	for i, values := range list[map[string]any](t, "escalate", `a list such as [{ after = "10m", to = { users = ["wangwu"] } }]`) {
		step := t.doc.open(element(join(t.name, "escalate"), i), values)
		step.require("after", `a duration such as "10m"`)
		after := step.duration("after", 0, time.Second, 30*day)
		if after > 0 && after <= last {
			step.fail("after", "expected a later time than the step before: each counts from the alert's card")
		}
		last = after
		escalation := Escalation{After: after}
		if step.has("to") {
			escalation.To = readAudience(step, t.has("bot"))
		}
		alert.Escalate = append(alert.Escalate, escalation)
	}
	return alert
}

// readAudience reads parent's "to".
func readAudience(parent *table, bot bool) Audience {
	t := parent.sub("to")
	if bot {
		return Audience{Chat: t.requiredText("chat", word("the id of a group chat"))}
	}
	to := Audience{
		Users:       t.texts("users", pattern(`[^|@\s][^|\s]{0,63}`, "one user id (for all, set everyone = true)")),
		Departments: t.numbers("departments"),
		Tags:        t.numbers("tags"),
		Everyone:    t.boolean("everyone", false),
		Rota:        t.text("rota", "", nameShape()),
	}
	if named := len(to.Users)+len(to.Departments)+len(to.Tags)+len(to.Rota) > 0; named == to.Everyone {
		parent.fail("to", `expected users, departments, tags or rota, such as { users = ["zhangsan"] }, or else { everyone = true }`)
	}
	return to
}

func readTemplate(t *table, key string) string {
	text := t.text(key, "", anyText("a Go template"))
	tree := tmplparse.New(key)
	tree.Mode = tmplparse.SkipFuncCheck // the functions belong to whoever renders it
	if _, err := tree.Parse(text, "", "", map[string]*tmplparse.Tree{}); err != nil {
		t.fail(key, "expected a Go template: %v", err)
	}
	return text
}

func (c *Config) readClient(t *table) Client {
	return Client{
		Tokens:   t.rotating("token", bearerShape()),
		Role:     t.requiredText("role", oneOf("send", "read", "admin")),
		Apps:     t.texts("apps", reference("apps", c.Apps)),
		Bots:     t.texts("bots", reference("bots", c.Bots)),
		Backends: t.texts("backends", reference("backends", c.Backends)),
		Alerts:   t.texts("alerts", reference("alerts", c.Alerts)),
	}
}

// rejectShared refuses what two sections cannot both have: a token would not
// say who is calling, and two sockets of one bot would evict each other.
func (c *Config) rejectShared(top *table) {
	holders := map[string]string{}
	for _, token := range c.AdminTokens {
		holders[token.Reveal()] = "the admin"
	}
	for _, name := range slices.Sorted(maps.Keys(c.Clients)) {
		section := join("clients", name)
		if name == "admin" {
			top.fail(section, "this name stands for the admin token in the record of a card; choose another")
		}
		for _, token := range c.Clients[name].Tokens {
			if other, taken := holders[token.Reveal()]; taken && other != section && !token.IsZero() {
				top.fail(join(section, "token"), "is also the token of %s; each client needs its own", other)
			}
			holders[token.Reveal()] = section
		}
	}
	bots := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Bots)) {
		id := c.Bots[name].BotID
		if other, taken := bots[id]; taken && id != "" {
			top.fail("bots."+name+".bot_id", "is also the id of bots.%s; WeCom allows a bot one connection", other)
		}
		bots[id] = name
	}
}
