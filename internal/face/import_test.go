package face

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
)

func withButtons(keys ...string) string {
	for i, key := range keys {
		keys[i] = `{"text":"按` + key[:1] + `","key":"` + key + `"}`
	}
	return `{"card_type":"button_interaction","main_title":{"title":"T"},"button_list":[` + strings.Join(keys, ",") + `]}`
}

// plus adds members to a card's JSON.
func plus(template, members string) string { return "{" + members + "," + template[1:] }

const (
	voteJSON = `{"card_type":"vote_interaction","main_title":{"title":"T"},"submit_button":{"text":"投","key":"go"},
		"checkbox":{"question_key":"q","mode":1,"option_list":[{"id":"a","text":"A","is_checked":true}]}}`
	formJSON = `{"card_type":"multiple_interaction","main_title":{"title":"T"},"submit_button":{"text":"交","key":"go"},
		"select_list":[{"question_key":"q","title":"问","option_list":[{"id":"a","text":"A"}]}]}`
	noticeJSON = `{"card_type":"text_notice","sub_title_text":"T","card_action":{"type":1,"url":"https://x.example"}}`
)

func TestImport_GivesButtonsTheirMeaning(t *testing.T) {
	submit, options := []card.Button{{Key: "go", Means: card.MoveAnswer}}, []card.Option{{ID: "a", Text: "A"}}
	for template, want := range map[string]card.Spec{
		withButtons("mine", "skip"):  {Rule: card.RuleClaim, Buttons: []card.Button{{Key: "mine", Means: card.MoveClaim}, {Key: "skip", Means: card.MoveRefresh}}},
		withButtons("skip", "claim"): {Rule: card.RuleClaim, Buttons: []card.Button{{Key: "skip", Means: card.MoveRefresh}, {Key: "claim", Means: card.MoveClaim}}},
		withButtons("no", "yes"):     {Rule: card.RuleApprove, Buttons: []card.Button{{Key: "no", Means: card.MoveReject}, {Key: "yes", Means: card.MoveApprove}}},
		withButtons("go"):            {Rule: card.RulePoll, Buttons: submit},
		withButtons("x", "y"): {
			Rule: card.RulePoll, Buttons: []card.Button{{Key: "x", Means: card.MoveAnswer}, {Key: "y", Means: card.MoveAnswer}},
			Questions: []card.Question{{Key: buttonQuestion, Widget: card.ButtonRow, Options: []card.Option{{ID: "x", Text: "按x"}, {ID: "y", Text: "按y"}}}},
		},
		voteJSON: {Rule: card.RulePoll, Buttons: submit, Questions: []card.Question{{Key: "q", Widget: card.Checkboxes, Options: options}}},
		formJSON: {Rule: card.RulePoll, Buttons: submit, Questions: []card.Question{{Key: "q", Title: "问", Widget: card.Dropdown, Options: options}}},
		plus(noticeJSON, `"action_menu":{"action_list":[{"text":"退订","key":"stop"}]}`): {Rule: card.RuleNotice, MenuKeys: []string{"stop"}},
	} {
		for _, saved := range []string{template, "\ufeff" + strings.ReplaceAll(template, "\n", "\r\n") + "\r\n"} {
			got := card.Spec{Rule: want.Rule}
			if err := Import([]byte(saved), &got); err != nil {
				t.Fatalf("%s: %v", saved, err)
			}
			if want.Template == nil {
				want.Title, want.Template = "T", got.Template
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s:\n%s", saved, diff)
			}
		}
	}
}

func TestImport_NamesTheField(t *testing.T) {
	one := withButtons("go")
	for _, tc := range []struct {
		rule            card.Rule
		template, field string
	}{
		{card.RuleClaim, `[]`, ""},
		{card.RuleClaim, one + "{}", ""},
		{card.RuleClaim, plus(one, `"buttons":[]`), ""},
		{card.RuleClaim, plus(one, `"sub_title_text":"`+strings.Repeat("x", MaxTemplateBytes)+`"`), ""},
		{card.RuleClaim, `null`, ".card_type"},
		{card.RuleClaim, plus(one, `"quote_area":{"type":"1"}`), ".quote_area.type"},
		{card.RuleClaim, plus(one, `"task_id":"t"`), ".task_id"},
		{card.RuleClaim, plus(one, `"replace_text":"t"`), ".replace_text"},
		{card.RuleClaim, plus(one, `"jump_list":[{"title":"t"}]`), ".jump_list"},
		{card.RuleClaim, plus(one, `"card_action":{"type":1,"url":"javascript:x"}`), ".card_action.url"},
		{card.RuleClaim, plus(one, `"horizontal_content_list":[{"keyname":"k","type":3}]`), ".horizontal_content_list[0].userid"},
		{card.RuleClaim, plus(one, `"action_menu":{"action_list":[{"text":"t","key":"go"}]}`), ".button_list[0].key"},
		{card.RuleClaim, strings.Replace(one, `"T"`, `" "`, 1), ".main_title.title"},
		{card.RuleClaim, withButtons(strings.Repeat("k", maxKeyBytes+1)), ".button_list[0].key"},
		{card.RuleClaim, withButtons(`a\u0000`), ".button_list[0].key"},
		{card.RuleClaim, withButtons("refresh"), ".button_list[0].key"},
		{card.RuleClaim, withButtons("a", "b", "c", "d", "e", "f", "g"), ".button_list"},
		{card.RuleClaim, noticeJSON, ".card_type"},
		{card.RuleApprove, withButtons("left", "right"), ".button_list[0].key"},
		{card.RuleApprove, withButtons("reject"), ".button_list"},
		{card.RuleNotice, one, ".button_list[0].key"},
		{card.RuleNotice, `{"card_type":"text_notice","sub_title_text":"T"}`, ".card_action"},
		{card.RulePoll, strings.Replace(voteJSON, `"mode":1`, `"mode":2`, 1), ".checkbox.mode"},
		{card.RulePoll, strings.Replace(formJSON, `"title":"问"`, `"selected_id":"z"`, 1), ".select_list[0].selected_id"},
	} {
		spec := card.Spec{Rule: tc.rule}
		err := Import([]byte(tc.template), &spec)
		if fault, ok := errors.AsType[*card.FieldError](err); !ok || fault.Field != "template_card"+tc.field || spec.Template != nil {
			t.Errorf("%.150s: got %v; want a fault in template_card%s", tc.template, err, tc.field)
		}
	}
}

func TestImport_LinkButtonsAreForAppsOnly(t *testing.T) {
	template := []byte(`{"card_type":"button_interaction","main_title":{"title":"T"},"button_list":[{"text":"看","type":1,"url":"https://x.example"}]}`)
	if err := Import(template, &card.Spec{Channel: "bot:b", Rule: card.RuleNotice}); err == nil {
		t.Error("a bot took a link button")
	}
	spec := card.Spec{Channel: "app:a", Rule: card.RuleNotice}
	if err := Import(template, &spec); err != nil {
		t.Fatal(err)
	}
	if reply := (Painter{}).Reply(newCard(spec), card.VerdictRefreshed, nil); len(reply.Buttons) != 1 || !reply.Buttons[0].callsBack() {
		t.Errorf("the reply has the buttons %+v", reply.Buttons)
	}
}

func TestImport_TakesWhatEachChannelHas(t *testing.T) {
	news := func(ratio string) string {
		return `{"card_type":"news_notice","main_title":{"title":"T"},"card_action":{"type":1,"url":"https://x.example"},
			"card_image":{"url":"https://x.example/a.png","aspect_ratio":` + ratio + `}}`
	}
	jump := func(members string) string { return plus(noticeJSON, `"jump_list":[{"title":"问",`+members+`}]`) }
	feedback := func(id string) string { return plus(noticeJSON, `"feedback":{"id":"`+id+`"}`) }
	const ratio, jumpType, question = ".card_image.aspect_ratio", ".jump_list[0].type", ".jump_list[0].question"
	for _, tc := range []struct{ template, kept, appFault, botFault string }{
		{news("1.3"), `"aspect_ratio":1.3`, "", ""},
		{news("2.25"), `"aspect_ratio":2.25`, "", ""},
		{news("1.29"), "", ratio, ratio},
		{news("2.26"), "", ratio, ratio},
		{jump(`"type":3,"question":"谁值班"`), `{"type":3,"title":"问","question":"谁值班"}`, jumpType, ""},
		{jump(`"type":3`), "", jumpType, question},
		{jump(`"type":3,"question":"` + strings.Repeat("x", maxQuestionBytes+1) + `"`), "", jumpType, question},
		{jump(`"question":"谁值班"`), "", question, question},
		{jump(`"type":4`), "", jumpType, jumpType},
		{feedback("f1"), `"feedback":{"id":"f1"}`, ".feedback", ""},
		{feedback(strings.Repeat("x", maxFeedbackBytes+1)), "", ".feedback", ".feedback.id"},
	} {
		for channel, field := range map[card.Destination]string{"app:a": tc.appFault, "bot:b": tc.botFault} {
			spec := card.Spec{Channel: channel, Rule: card.RuleNotice}
			err := Import([]byte(tc.template), &spec)
			if field != "" {
				if fault, ok := errors.AsType[*card.FieldError](err); !ok || fault.Field != "template_card"+field {
					t.Errorf("%s, %.200s: got %v; want a fault in %s", channel, tc.template, err, field)
				}
			} else if drawn, _ := json.Marshal(Painter{}.Face(newCard(spec), nil)); err != nil || !strings.Contains(string(drawn), tc.kept) {
				t.Errorf("%s, %s: drew %s, %v", channel, tc.template, drawn, err)
			}
		}
	}
}
