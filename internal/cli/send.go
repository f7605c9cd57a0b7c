package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/people"
	"dibs/internal/view"
)

const sendExamples = `  # The first to press takes the ticket.
  dibs send --app ops --rule claim --to zhangsan,lisi --title "工单 4711" --field 客户=华东分部

  # A gate in a deploy script: two of three must approve within the hour.
  dibs send --app ops --rule approve --need 2 --to a,b,c --title "Deploy $TAG?" \
      --expires-in 1h --key "deploy-$TAG" --wait && ./deploy

  # A purchase: the requester's manager, and then two people of finance.
  dibs send --app ops --rule approve --requester ann --title "采购 12,800 元" \
      --step "主管=manager:1;fallback=hr1" --step "财务=tag:7;need=2" --wait

  # A vote in a group chat.
  dibs send --bot oncall --chat CHAT_ID --rule poll --title 午饭 --option 面 --option 饭

  # Any request of POST /v1/cards. Flags replace the fields that they name.
  dibs send --file card.json --to-file staff.txt`

// sendFlags is a card as the command line gives it.
type sendFlags struct {
	card                       view.NewCard
	to                         audienceFlags
	fields, labels, escalate   []string
	steps, cc                  []string
	options, choices           []string
	choiceTitle, metadata, key string
	file                       string
	wait                       bool
	timeout                    time.Duration
}

func newSendCommand(e *env) *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:     "send",
		Short:   "Send a card, and optionally wait for its end",
		Long:    "Send a card and print its id. With --wait, print the card once it has ended.\n\n" + peopleHelp + "\n\n" + waitHelp,
		Example: sendExamples,
		Args:    cobra.NoArgs,
		PreRunE: f.check,
		RunE:    e.withClient(func(ctx context.Context, c *client, _ []string) error { return e.send(ctx, c, &f) }),
	}
	f.declare(cmd)
	return cmd
}

func (f *sendFlags) declare(cmd *cobra.Command) {
	flags, n := cmd.Flags(), &f.card
	flags.SortFlags = false
	flags.StringVar(&n.App, "app", "", "the `NAME` of the app that sends the card to people")
	flags.StringVar(&n.Bot, "bot", "", "the `NAME` of the bot that posts it to a group chat")
	f.to.declare(cmd)
	flags.StringVar((*string)(&n.Rule), "rule", "", "the `RULE`: claim, approve, poll or notice")
	flags.StringVar(&n.Title, "title", "", "the title `TEXT`")
	flags.StringVar(&n.Text, "text", "", "the `TEXT` below the title")
	flags.StringArrayVar(&f.fields, "field", nil, "a row, as `NAME=VALUE` (up to 6 times)")
	flags.StringVar(&n.Link, "link", "", "the `URL` that the card opens")
	flags.StringArrayVar(&f.labels, "label", nil, "rename a button, as `BUTTON=TEXT`: "+buttonNames)
	flags.StringArrayVar(&f.choices, "select", nil, "claim, approve: an `OPTION` of a drop-down (once for each)")
	flags.StringVar(&f.choiceTitle, "select-title", "", "the `TEXT` beside that drop-down")
	flags.IntVar(&n.Seats, "seats", 0, "claim: `N` people win (default 1)")
	flags.BoolVar(&n.Hold, "hold", false, "claim: the winner later presses Done or Release")
	flags.StringVar((*string)(&n.HoldFor), "hold-for", "", "with --hold: release it after a `DURATION`, unless the holder renews")
	flags.StringVar(&n.Pool, "pool", "", "with --hold: the `POOL` in which it counts against its holder")
	flags.IntVar(&n.MaxHeld, "max-held", 0, "nobody wins it while they hold `N` cards of its pool")
	flags.StringVar((*string)(&n.Need), "need", "", "approve: `N` people, or all, must approve (default 1); poll: all ends it once every member has answered")
	flags.StringVar(&n.Requester, "requester", "", "approve: the `USER` who asks, may not approve, and is told the end")
	flags.StringArrayVar(&f.steps, "step", nil, "approve: a step, as `NAME=PEOPLE` (once for each, in order)")
	flags.BoolVar(&n.SkipRepeats, "skip-repeats", false, "count an earlier approval at a later step that names the same person")
	flags.StringArrayVar(&n.Reasons, "reason", nil, "approve: a `REASON` to offer whoever rejects (once for each)")
	flags.StringArrayVar(&f.cc, "cc", nil, "approve: `PEOPLE` to tell the end")
	flags.StringArrayVar(&f.options, "option", nil, "poll: an `OPTION` to vote for (once for each)")
	flags.BoolVar(&n.Multiple, "multiple", false, "poll: a voter may choose several options")
	flags.StringVar((*string)(&n.ExpiresIn), "expires-in", "", "end the card after a `DURATION` such as 30m or 7d")
	flags.StringArrayVar(&f.escalate, "escalate", nil, "an escalation, as `AFTER[=PEOPLE]`: if still open then, ask PEOPLE too, or remind those pending")
	flags.StringVar(&n.Backend, "backend", "", "the `NAME` of the backend that hears the card's events")
	flags.StringVar(&n.Ref, "ref", "", "your own `ID` for the card, by which it can be listed")
	flags.StringVar(&f.metadata, "metadata", "", "a `JSON` object that comes back with the card")
	flags.StringVar(&n.OrderKey, "order-key", "", "cards with the same `KEY` are sent in order")
	flags.StringVar((*string)(&n.Priority), "priority", "", "the `PRIORITY`: high, normal or low (default low for a notice, and otherwise normal)")
	flags.StringVarP(&f.file, "file", "f", "", "read the request as JSON from `FILE`, or from standard input if -")
	declareKey(cmd, &f.key)
	flags.BoolVar(&f.wait, "wait", false, "wait for the card's end, and exit with its code")
	declareTimeout(cmd, &f.timeout)
}

func (f *sendFlags) check(cmd *cobra.Command, _ []string) error {
	switch {
	case f.timeout != 0 && !f.wait:
		return usageErrorf("--timeout bounds --wait; to end the card itself, use --expires-in")
	case cmd.Flags().Changed("seats") && f.card.Seats < 1:
		return usageErrorf("--seats must be 1 or more")
	case f.file == "" && (f.card.Rule == "" || f.card.App+f.card.Bot == ""):
		return usageErrorf("a card needs --app or --bot, its recipients, --rule and --title; or give --file")
	case f.file == stdinName && f.to.file == stdinName:
		return usageErrorf("--file and --to-file cannot both read standard input")
	}
	return nil
}

func (e *env) send(ctx context.Context, c *client, f *sendFlags) error {
	body, err := f.request(e)
	if err != nil {
		return err
	}
	var sent view.Detail
	if err := c.do(ctx, request{method: http.MethodPost, path: "/v1/cards", body: body, key: f.key, takes: lookupTime(body)}, &sent); err != nil {
		return err
	}
	if !f.wait {
		return e.print(sent, func(w io.Writer) { fmt.Fprintln(w, sent.ID) })
	}
	return e.awaitCard(ctx, c, sent, f.timeout)
}

// lookupTime allows for a request with mobiles or emails, each of which is a call to WeCom.
func lookupTime(body any) time.Duration {
	text, _ := encodeJSON(body) // Sending it reports any error.
	if bytes.Contains(text, []byte(`"mobiles"`)) || bytes.Contains(text, []byte(`"emails"`)) {
		return people.ContactsWait
	}
	return 0
}

// request lays the flags over the file. The file's fields go on as they are,
// for the API to check.
func (f *sendFlags) request(e *env) (map[string]json.RawMessage, error) {
	n, err := f.newCard(e)
	if err != nil {
		return nil, err
	}
	encoded, err := encodeJSON(n)
	if err != nil {
		return nil, err
	}
	var flagged map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &flagged); err != nil || f.file == "" {
		return flagged, err
	}
	fields, err := e.readObject(f.file, "POST /v1/cards")
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(flagged, func(_ string, v json.RawMessage) bool { return string(v) == `""` || string(v) == "{}" })
	maps.Copy(fields, flagged)
	return fields, nil
}

func (f *sendFlags) newCard(e *env) (n view.NewCard, err error) {
	n = f.card
	if n.To, err = f.to.audience(e); err != nil {
		return n, err
	}
	if n.Fields, err = parseFields(f.fields); err != nil {
		return n, err
	}
	if n.Escalate, err = parseEach(f.escalate, func(text string) (view.Escalation, error) { return parseEscalation("escalate", text) }); err != nil {
		return n, err
	}
	if n.Steps, err = parseEach(f.steps, parseStep); err != nil {
		return n, err
	}
	if f.cc != nil {
		if n.CC, err = parsePeople("cc", strings.Join(f.cc, ",")); err != nil {
			return n, err
		}
	}
	option := func(text string) view.Option { return view.Option{Text: text} }
	n.Options = view.Map(f.options, option)
	if f.choices != nil || f.choiceTitle != "" {
		n.Select = &view.Question{Title: f.choiceTitle, Options: view.Map(f.choices, option)}
	}
	if n.Metadata, err = parseMetadata(f.metadata); err != nil {
		return n, err
	}
	n.Labels, err = parseLabels(f.labels)
	return n, err
}

func parseMetadata(text string) (json.RawMessage, error) {
	if text != "" && !json.Valid([]byte(text)) {
		return nil, usageErrorf(`--metadata must be a JSON object, such as '{"site": 3}'`)
	}
	return []byte(text), nil
}

func parseFields(given []string) (fields []view.Field, err error) {
	for _, field := range given {
		name, value, ok := strings.Cut(field, "=")
		if !ok {
			return nil, usageErrorf("--field %q must be NAME=VALUE", field)
		}
		fields = append(fields, view.Field{Name: name, Value: value})
	}
	return fields, nil
}

const buttonNames = "claim, done, release, approve, reject, submit or received"

func parseLabels(given []string) (*view.Labels, error) {
	if given == nil {
		return nil, nil
	}
	l := &view.Labels{}
	buttons := map[string]*string{
		"claim": &l.Claim, "done": &l.Done, "release": &l.Release,
		"approve": &l.Approve, "reject": &l.Reject, "submit": &l.Submit, "received": &l.Received,
	}
	for _, label := range given {
		button, text, _ := strings.Cut(label, "=")
		if buttons[button] == nil || text == "" {
			return nil, usageErrorf("--label %q must be BUTTON=TEXT, where BUTTON is %s", label, buttonNames)
		}
		*buttons[button] = text
	}
	return l, nil
}
