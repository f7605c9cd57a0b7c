package wecom

import (
	"encoding/json"
	"encoding/xml"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"dibs/internal/face"
)

func TestCut(t *testing.T) {
	for _, tc := range []struct{ in, want string }{
		{"三楼打印机", "三楼打印机"},
		{"三楼打印机坏", "三楼打印…"},
		{"工单 4711", "工单 4…"},
		{"一二三👍👍👍", "一二三👍…"},
		{"一二三👍🏽好", "一二三…"},
		{"一🇨🇳🇨🇳🇨🇳", "一🇨🇳…"},
		{"好👨‍👩‍👧", "好…"},
		{"Our customer", "Our…"},
		{"\x00", "\ufffd"},
		{"a\x00b\r\n\u2028\xff", "ab\n\n\ufffd"},
	} {
		if got := cut(tc.in, 5); got != tc.want {
			t.Errorf("cut(%q) = %q; want %q", tc.in, got, tc.want)
		}
	}
}

func TestCutMiddle_KeepsOptionsApart(t *testing.T) {
	for given, want := range map[string]string{
		"周一": "周一",
		"2026年第一季度产品发布会时间安排：周一": "2026…安排：周一",
		"2026年第一季度产品发布会时间安排：周二": "2026…安排：周二",
		"abcdefghij🇨🇳🇨🇳🇨🇳":      "abcde…🇨🇳🇨🇳",
	} {
		if got := cutMiddle(given, 10); got != want {
			t.Errorf("%q gave %q, want %q", given, got, want)
		}
	}
}

func TestFit_CutsTextButNotKeysOrItsInput(t *testing.T) {
	long := strings.Repeat("长", 200)
	f := face.Face{Type: face.Buttons, Heading: face.Heading{Title: long}, Buttons: []face.Button{{Text: long, Key: long}}}
	for want, n := range map[int]lengths{36: appLengths(), 26: botLengths()} {
		got := n.fit(f)
		if utf8.RuneCountInString(got.Heading.Title) != want || got.Buttons[0].Key != long || f.Buttons[0].Text != long {
			t.Errorf("got %+v", got)
		}
	}
}

func TestFit_KeepsARowsNameWholeWhereItCan(t *testing.T) {
	long := strings.Repeat("x", 25)
	for given, want := range map[face.Row]face.Row{
		{Name: "Total", Value: "12"}:                                  {Name: "Total", Value: "12"},
		{Name: "Customer", Value: "ACME"}:                             {Name: "•", Value: "Customer: ACME"},
		{Name: "Customer", Value: long}:                               {Name: "Cust…", Value: long},
		{Name: "Invoice", Value: "a.pdf", Type: face.OpensAttachment}: {Name: "Invo…", Value: "a.pdf", Type: face.OpensAttachment},
	} {
		if got := appLengths().fit(face.Face{Rows: []face.Row{given}}).Rows[0]; got != want {
			t.Errorf("%+v gave %+v", given, got)
		}
	}
}

func TestReplyXML_Shapes(t *testing.T) {
	link := face.Target{Type: 2, AppID: "wx1"}
	title := face.Heading{Title: "T"}
	for name, tc := range map[string]struct {
		face face.Face
		want string
	}{
		"button only": {face.Face{ReplaceText: "R"}, `<MsgType>update_button</MsgType><Button><ReplaceName>R</ReplaceName></Button>`},
		"news": {
			face.Face{Type: face.NewsNotice, Heading: title, Quote: face.Quote{Target: link}, Image: face.Image{URL: "u", AspectRatio: 1.8}, Action: link},
			`<MainTitle><Title>T</Title></MainTitle><QuoteArea><Type>2</Type><Appid>wx1</Appid></QuoteArea>` +
				`<CardImage><Url>u</Url><AspectRatio>1.8</AspectRatio></CardImage><CardAction><Type>2</Type><AppId>wx1</AppId></CardAction></TemplateCard>`,
		},
		"buttons": {
			face.Face{Type: face.Buttons, ReplaceText: "R", Buttons: []face.Button{{Text: "A", Key: "a", Style: 1}, {Text: "L", Type: 1, URL: "u"}, {Text: "B", Key: "b"}}},
			`<MsgType>update_template_card</MsgType><TemplateCard><CardType>button_interaction</CardType>` +
				`<ButtonList><Text>A</Text><Style>1</Style><Key>a</Key></ButtonList><ButtonList><Text>B</Text><Key>b</Key></ButtonList>` +
				`<ReplaceText>R</ReplaceText></TemplateCard>`,
		},
		"vote": {
			face.Face{Type: face.Vote, Checkbox: face.Checkbox{Key: "q", Disabled: true, Choices: []face.Choice{{ID: "1", Text: "A", Checked: true}}}, Submit: face.Item{Text: "S", Key: "s"}},
			`<CheckBox><QuestionKey>q</QuestionKey><OptionList><Id>1</Id><Text>A</Text><IsChecked>true</IsChecked></OptionList>` +
				`<Disable>true</Disable><Mode>0</Mode></CheckBox><SubmitButton><Text>S</Text><Key>s</Key></SubmitButton></TemplateCard>`,
		},
		"form": {
			face.Face{Type: face.Form, Selectors: []face.Selector{{Key: "q", Selected: "1", Options: []face.Option{{ID: "1", Text: "A"}}}}},
			`<SelectList><QuestionKey>q</QuestionKey><SelectedId>1</SelectedId><Disable>false</Disable><OptionList><Id>1</Id><Text>A</Text></OptionList></SelectList></TemplateCard>`,
		},
	} {
		got := strings.NewReplacer("<![CDATA[", "", "]]>", "").Replace(string(replyXML("corp", "lisi", tc.face, time.Unix(9, 0))))
		const header = `<xml><ToUserName>lisi</ToUserName><FromUserName>corp</FromUserName><CreateTime>9</CreateTime>`
		if !strings.HasPrefix(got, header) || !strings.HasSuffix(got, tc.want+"</xml>") {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// unicodeEscape matches \u unless its backslash is itself escaped.
var unicodeEscape = regexp.MustCompile(`(^|[^\\])(\\\\)*\\u`)

func FuzzTextStaysText(f *testing.F) {
	for _, title := range []string{"]]>", "]]\x00>", "]]]>>", "<b>&amp;</b>", "a\x00\x1b\x7f\u0085", "$userName=boss$", "\u2028\ufffe\xed\xa0\x80", `\u0026`} {
		f.Add(title)
	}
	f.Fuzz(func(t *testing.T, title string) {
		shown := face.Face{Type: face.Buttons, Heading: face.Heading{Title: title}}
		want := cut(title, appLengths().title)

		var reply struct {
			Title string `xml:"TemplateCard>MainTitle>Title"`
		}
		if err := xml.Unmarshal(replyXML("corp", "lisi", shown, time.Unix(9, 0)), &reply); err != nil || reply.Title != want {
			t.Errorf("XML gave %q, %v; want %q", reply.Title, err, want)
		}

		body, err := encodeJSON(newCard(appLengths(), "t", shown))
		if err != nil || unicodeEscape.Match(body) {
			t.Fatalf("JSON is %s, %v", body, err)
		}
		var sent face.Face
		if err := json.Unmarshal(body, &sent); err != nil || sent.Heading.Title != want {
			t.Errorf("JSON gave %q, %v; want %q", sent.Heading.Title, err, want)
		}
	})
}
