package playground

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"dibs/internal/wecomsim"
)

const (
	maxBody       = 128 << 10 // a press comes with its card
	actionTimeout = 30 * time.Second
	arrivalWait   = 6 * time.Second
	redrawWait    = 1500 * time.Millisecond
	shownMessages = 20
	policy        = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

//go:embed static
var files embed.FS

type page struct {
	Config
	racing   chan struct{}           // holds a token while a race runs
	browsers map[string]*http.Client // by user
}

// New returns the page and its endpoints. Its links are relative, so it can be
// mounted at "/" or, with [http.StripPrefix], under any path that ends in "/".
func New(cfg Config) http.Handler {
	p := &page{Config: cfg, racing: make(chan struct{}, 1), browsers: newBrowsers(cfg)}
	static, err := fs.Sub(files, "static")
	if err != nil {
		panic(err) // the folder is embedded above
	}
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(static))
	mux.HandleFunc("GET /api/state", p.state)
	mux.HandleFunc("GET /phones/{user}/", p.browse)
	mux.HandleFunc("POST /phones/{user}/", p.browse)
	mux.Handle("POST /api/speak", action(p, func(context.Context, language) (none, error) { return none{}, nil }))
	mux.Handle("POST /api/send", action(p, p.send))
	mux.Handle("POST /api/press", action(p, p.press))
	mux.Handle("POST /api/race", action(p, p.race))
	mux.Handle("POST /api/mention", action(p, p.mention))
	mux.Handle("POST /api/stop-leader", action(p, func(ctx context.Context, _ language) (none, error) {
		return none{}, cfg.Hooks.StopLeader(ctx)
	}))
	mux.Handle("POST /api/start-nodes", action(p, func(ctx context.Context, _ language) (none, error) {
		return none{}, cfg.Hooks.StartNodes(ctx)
	}))
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

type none struct{}

// language is part of every action's request.
type language struct {
	English bool `json:"english"`
}

func (l language) english() bool { return l.English }

func (l language) error(chinese, english string) error {
	if l.English {
		return errors.New(english)
	}
	return errors.New(chinese)
}

type failure struct {
	Error string `json:"error"`
}

// action serves a function from JSON to JSON.
func action[In interface{ english() bool }, Out any](p *page, do func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&in); err != nil {
			respond(w, http.StatusBadRequest, failure{"reading the request: " + err.Error()})
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), actionTimeout)
		defer cancel()
		var out Out
		err := p.Hooks.Speak(in.english())
		if err == nil {
			out, err = do(ctx, in)
		}
		if err != nil {
			respond(w, http.StatusUnprocessableEntity, failure{err.Error()})
			return
		}
		respond(w, http.StatusOK, out)
	}
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a visitor who has left needs no answer
}

type state struct {
	Kinds        []Kind  `json:"kinds"`
	Nodes        []Node  `json:"nodes"`
	Phones       []phone `json:"phones"`
	Crowd        int     `json:"crowd"`
	BotConnected bool    `json:"botConnected"`
	ConsoleURL   string  `json:"consoleURL"`
	ConsoleToken string  `json:"consoleToken"`
	HomeURL      string  `json:"homeURL"`
}

// A phone is what one person sees, from the app and in the group.
type phone struct {
	ID   string    `json:"id"`
	Name string    `json:"name"`
	App  []message `json:"app"`
	Chat []message `json:"chat"`
}

type message struct {
	// ID lets the page redraw only what has changed.
	ID     string         `json:"id"`
	Sender string         `json:"sender,omitempty"` // a name, or empty for the bot
	Text   string         `json:"text,omitempty"`
	Card   *wecomsim.Card `json:"card,omitempty"`
}

func (p *page) state(w http.ResponseWriter, r *http.Request) {
	now := state{
		Kinds: Kinds(), Nodes: p.Hooks.Nodes(), Crowd: len(p.Crowd), BotConnected: p.Bot.Connected(),
		ConsoleURL: p.ConsoleURL, ConsoleToken: p.ConsoleToken, HomeURL: p.HomeURL,
	}
	for _, id := range p.Phones {
		now.Phones = append(now.Phones, p.phone(id, r.FormValue("english") == "true"))
	}
	respond(w, http.StatusOK, now)
}

func (p *page) phone(id string, english bool) phone {
	shown := phone{ID: id, Name: p.name(id), App: []message{}, Chat: []message{}}
	for _, card := range p.App.Latest(id, shownMessages) {
		if !p.Hooks.Hidden(card.TaskID, english) {
			shown.App = append(shown.App, message{ID: card.TaskID, Card: &card})
		}
	}
	chat := p.Bot.Messages(p.Chat, id)
	for i := max(0, len(chat)-shownMessages); i < len(chat); i++ {
		if card := chat[i].Card; card == nil || !p.Hooks.Hidden(card.TaskID, english) {
			shown.Chat = append(shown.Chat, message{strconv.Itoa(i), p.name(chat[i].From), chat[i].Text, card})
		}
	}
	return shown
}

func (p *page) name(id string) string {
	user, _ := p.Sim.User(id)
	return user.Name
}

func (p *page) board(group bool) *wecomsim.Board {
	if group {
		return &p.Bot.Board
	}
	return &p.App.Board
}

type sendRequest struct {
	language
	Kind Kind `json:"kind"`
}

type sendResult struct {
	TaskID string `json:"taskID"`
	// Arrived is false for a card that is still in the queue.
	Arrived bool `json:"arrived"`
	// Settling is set for a redraw that has not been made yet.
	Settling bool `json:"settling"`
}

func (p *page) send(ctx context.Context, in sendRequest) (sendResult, error) {
	if !slices.Contains(Kinds(), in.Kind) {
		return sendResult{}, fmt.Errorf("there is no kind of card %q, only %q", in.Kind, Kinds())
	}
	request := Request{in.Kind, p.Phones}
	if !in.Kind.redraws() {
		return p.sendAndAwait(ctx, request)
	}
	before := p.App.Latest(p.Phones[0], shownMessages)
	taskID, err := p.Hooks.Send(ctx, request)
	redrawn := err == nil && Poll(ctx, redrawWait, func() bool { return !reflect.DeepEqual(before, p.App.Latest(p.Phones[0], shownMessages)) })
	return sendResult{TaskID: taskID, Arrived: true, Settling: !redrawn}, err
}

// Poll reports whether done came true within patience.
func Poll(ctx context.Context, patience time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}

func (p *page) sendAndAwait(ctx context.Context, request Request) (sendResult, error) {
	taskID, err := p.Hooks.Send(ctx, request)
	if err != nil {
		return sendResult{}, err
	}
	has := func(user string) bool {
		_, ok := p.board(request.Kind == GroupClaim).Copy(taskID, user)
		return ok
	}
	return sendResult{TaskID: taskID, Arrived: Poll(ctx, arrivalWait, func() bool { return slices.ContainsFunc(p.Phones, has) })}, nil
}

type pressRequest struct {
	language
	Group bool `json:"group"`
	// Card is what the visitor saw, which a redraw may have overtaken.
	Card       wecomsim.Card        `json:"card"`
	User       string               `json:"user"`
	Key        string               `json:"key"`
	Selections []wecomsim.Selection `json:"selections"`
}

type pressResult struct {
	// Outcome is "answered", "refused" (with Status), "lost" or "unanswered".
	Outcome string `json:"outcome"`
	// InVain marks an answer that says no.
	InVain bool    `json:"inVain,omitempty"`
	Status int     `json:"status,omitempty"`
	Millis float64 `json:"millis"`
	// Said is the answer's line for the presser, which the redraw for everybody
	// soon replaces on the phone.
	Said string `json:"said,omitempty"`
}

func resultOf(reply wecomsim.Reply) pressResult {
	result := pressResult{Outcome: "answered", Millis: float64(reply.Took) / float64(time.Millisecond)}
	switch {
	case errors.Is(reply.Err, wecomsim.ErrNoSocket):
		result.Outcome = "lost"
	case reply.Err != nil:
		result.Outcome = "unanswered"
	case reply.Status > http.StatusOK:
		result.Outcome, result.Status = "refused", reply.Status
	case reply.Card != nil && reply.Card.MainTitle != nil:
		result.Said = cmp.Or(reply.Card.ReplaceText, reply.Card.MainTitle.Desc)
	}
	return result
}

func (p *page) press(ctx context.Context, in pressRequest) (pressResult, error) {
	press, err := p.board(in.Group).PrepareOn(in.Card, in.User, in.Key, in.Selections...)
	if err != nil {
		return pressResult{}, in.error("这张卡片已不存在，请刷新页面", "this card is gone; load the page again")
	}
	result := resultOf(press.Once().Deliver(ctx))
	result.InVain = result.Outcome == "answered" && p.Hooks.Refused(ctx, press.TaskID, press.User, press.At)
	return result, nil
}

type mentionRequest struct {
	language
	User string `json:"user"`
}

type mentionResult struct {
	Answered bool `json:"answered"`
}

func (p *page) mention(ctx context.Context, in mentionRequest) (mentionResult, error) {
	_, err := p.Bot.Mention(ctx, p.Chat, in.User, "id?")
	if errors.Is(err, wecomsim.ErrUnanswered) || errors.Is(err, wecomsim.ErrNoSocket) {
		return mentionResult{}, nil
	}
	return mentionResult{Answered: true}, err
}
