package wecom

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
)

const formEvent = `<xml>
<ToUserName><![CDATA[ww0123456789abcdef]]></ToUserName><FromUserName><![CDATA[LiSi]]></FromUserName>
<CreateTime>1790000000</CreateTime><MsgType><![CDATA[event]]></MsgType><Event><![CDATA[template_card_event]]></Event>
<EventKey><![CDATA[submit]]></EventKey><TaskId><![CDATA[shift-7]]></TaskId><CardType>multiple_interaction</CardType>
<ResponseCode><![CDATA[code-1]]></ResponseCode><AgentID>1000017</AgentID>
<SelectedItems>
 <SelectedItem><QuestionKey>day</QuestionKey><OptionIds><OptionId>sat</OptionId><OptionId>sun</OptionId></OptionIds></SelectedItem>
 <SelectedItem><QuestionKey>part</QuestionKey><OptionIds><OptionId>am</OptionId><OptionId>pm</OptionId></OptionIds></SelectedItem>
</SelectedItems></xml>`

const formFrame = `{"cmd":"aibot_event_callback","headers":{"req_id":"r1"},"body":{"msgid":"m1","create_time":1790000000,
"chatid":"wrGROUP","chattype":"group","from":{"userid":"LiSi"},"msgtype":"event","event":{"eventtype":"template_card_event",
"template_card_event":{"card_type":"multiple_interaction","event_key":"submit","task_id":"shift-7","selected_items":{"selected_item":[
{"question_key":"day","option_ids":{"option_id":["sat","sun"]}},{"question_key":"part","option_ids":{"option_id":["am","pm"]}}]}}}}}`

func formPress() Press {
	return Press{
		TaskID: "shift-7", User: "LiSi", Time: 1790000000, Key: "submit",
		Selections: []card.Selection{{Question: "day", Options: []string{"sat", "sun"}}, {Question: "part", Options: []string{"am", "pm"}}},
	}
}

func TestParseCallback_Kinds(t *testing.T) {
	press := Callback{AgentID: 1000017, IsPress: true, Press: formPress()}
	press.Press.Code = "code-1"
	menu := press
	menu.Press.Menu = true
	for name, tc := range map[string]struct {
		message string
		want    Callback
	}{
		"two questions":  {formEvent, press},
		"misspelt tags":  {strings.ReplaceAll(formEvent, "OptionId", "OpitonId"), press},
		"Windows lines":  {"\ufeff" + strings.ReplaceAll(formEvent, "\n", "\r\n"), press},
		"menu":           {strings.Replace(formEvent, "card_event", "card_menu_event", 1), menu},
		"unknown event":  {strings.Replace(formEvent, "template_card_event", "enter_agent", 1), Callback{AgentID: 1000017}},
		"chat message":   {`<xml><MsgType>text</MsgType><Content>hi</Content><AgentID>7</AgentID></xml>`, Callback{AgentID: 7}},
		"about no agent": {`<xml><MsgType>event</MsgType><Event>change_contact</Event></xml>`, Callback{}},
	} {
		got, err := ParseCallback([]byte(tc.message))
		if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestParseCallback_RefusesMalformed(t *testing.T) {
	for _, message := range []string{
		"", "{}", formEvent[:200],
		strings.Replace(formEvent, "LiSi", "", 1),
		strings.Replace(formEvent, "1790000000", "noon", 1),
		strings.Replace(formEvent, "shift-7", strings.Repeat("x", maxIDBytes+1), 1),
		strings.Replace(formEvent, "sat", strings.Repeat("x", maxPressBytes), 1),
	} {
		if _, err := ParseCallback([]byte(message)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: got %v", message, err)
		}
	}
}

func TestParseFrame_Kinds(t *testing.T) {
	for frame, want := range map[string]BotEvent{
		formFrame: {Kind: BotPressed, RequestID: "r1", Chat: "wrGROUP", Press: formPress()},
		`{"cmd":"aibot_msg_callback","body":{"chatid":"wrGROUP","from":{"userid":"lisi"}}}`:  {Kind: BotMentioned, Chat: "wrGROUP"},
		`{"cmd":"aibot_msg_callback","body":{"from":{"userid":"lisi"}}}`:                     {Kind: BotMentioned, Chat: "lisi"},
		`{"cmd":"aibot_event_callback","body":{"event":{"eventtype":"disconnected_event"}}}`: {Kind: botEvicted},
		`{"cmd":"aibot_event_callback","body":{"event":{"eventtype":"auth_change_event"}}}`:  {},
		`{"cmd":"aibot_news","body":[1]}`:                                                    {},
		`{"headers":{"req_id":"r2"}}`:                                                        {RequestID: "r2"},
		`{"headers":{"req_id":"r2"},"errcode":846604,"errmsg":"late"}`:                       {Kind: botAck, RequestID: "r2", verdict: verdict{846604, "late"}},
	} {
		got, err := parseFrame([]byte(frame))
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(BotEvent{})); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", frame, err, diff)
		}
	}
}

// wantStorable expects a press that the log can hold. Its encoding writes
// invalid UTF-8, and cannot read it back.
func wantStorable(t *testing.T, p Press) {
	if all := fmt.Sprint(p); p.User == "" || p.TaskID == "" || !utf8.ValidString(all) || len(all) > 4*maxPressBytes {
		t.Errorf("accepted %#v", p)
	}
}

func FuzzParseCallback(f *testing.F) {
	for _, key := range []string{"\xff", "&#xD800;", "&#x110000;"} {
		f.Add([]byte(strings.Replace(formEvent, "sun", key, 1)))
	}
	f.Add([]byte(formEvent))
	f.Add([]byte(`<xml><Encrypt><![CDATA[AAAA]]></Encrypt></xml>`))
	f.Add([]byte(`<!DOCTYPE x [<!ENTITY a "b">]><xml><MsgType>&a;</MsgType></xml>`))
	f.Add([]byte(strings.Repeat("<SelectedItems>", 500)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if ciphertext, err := Ciphertext(data); err == nil && len(ciphertext) == 0 {
			t.Error("accepted a body with no ciphertext")
		}
		if c, err := ParseCallback(data); err == nil && c.IsPress {
			wantStorable(t, c.Press)
		}
	})
}

func FuzzParseFrame(f *testing.F) {
	for _, key := range []string{"\xff", `\ud800`} {
		f.Add([]byte(strings.Replace(formFrame, "sun", key, 1)))
	}
	f.Add([]byte(formFrame))
	f.Add([]byte(`{"headers":{"req_id":"r2"},"errcode":0}`))
	f.Add([]byte(`{"cmd":"aibot_event_callback","body":null}`))
	f.Add([]byte(`{"cmd":"aibot_event_callback","body":{"event":{"eventtype":"template_card_event","task_id":"flat"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if e, err := parseFrame(data); err == nil && e.Kind == BotPressed {
			wantStorable(t, e.Press)
		}
	})
}
