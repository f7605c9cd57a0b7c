package wecomsim

import (
	"fmt"
	"strings"
	"testing"
)

// The smallest card of each type, besides claimCard.
const (
	link       = `"card_action":{"type":1,"url":"https://example.com/?a=1&b=2"}`
	submit     = `"submit_button":{"text":"提交","key":"submit"}`
	dayOptions = `"option_list":[{"id":"sat","text":"六"},{"id":"sun","text":"日"}]`
	textCard   = `"card_type":"text_notice","sub_title_text":"通知",` + link
	newsCard   = `"card_type":"news_notice","main_title":{"title":"周报"},"card_image":{"url":"https://example.com/a.png"},` + link
	voteCard   = `"card_type":"vote_interaction","main_title":{"title":"午饭"},"checkbox":{"question_key":"dish","mode":1,"option_list":[{"id":"rice","text":"饭","is_checked":false},{"id":"soup","text":"汤","is_checked":false}]},` + submit
	formCard   = `"card_type":"multiple_interaction","main_title":{"title":"排班"},"select_list":[{"question_key":"from",` + dayOptions + `},{"question_key":"to","selected_id":"sun",` + dayOptions + `}],` + submit
)

func TestSend_CardRules(t *testing.T) {
	edit := func(card, from, to string) string { return strings.Replace(card, from, to, 1) }
	list := func(name, item string, n int) string {
		return fmt.Sprintf(`,%q:[%s]`, name, strings.TrimSuffix(strings.Repeat(item+",", n), ","))
	}
	for name, test := range map[string]struct {
		card string
		want int
	}{
		"text":                {textCard, 0},
		"news":                {newsCard, 0},
		"button":              {claimCard, 0},
		"vote":                {voteCard, 0},
		"form":                {formCard, 0},
		"six rows":            {claimCard + list("horizontal_content_list", `{"keyname":"a"}`, 6), 0},
		"escaped backslash":   {edit(claimCard, "工单", `C:\\users`), 0},
		"longest key":         {edit(claimCard, "claim", strings.Repeat("k", 1024)), 0},
		"unicode escape":      {edit(claimCard, "工单", `\u0026`), 40033},
		"invalid UTF-8":       {edit(claimCard, "工单", "\xff"), 40033},
		"null":                {claimCard + `,"source":null`, 40058},
		"empty object":        {claimCard + `,"source":{}`, 40058},
		"member's case":       {edit(claimCard, "main_title", "Main_Title"), 40058},
		"wrong type":          {claimCard + `,"sub_title_text":3`, 40058},
		"replace_text":        {claimCard + `,"replace_text":"x"`, 40058},
		"another type's part": {voteCard + `,"sub_title_text":"x"`, 40058},
		"locked on a send":    {edit(voteCard, `"mode":1`, `"disable":true`), 40058},
		"no is_checked":       {edit(voteCard, `,"is_checked":false`, ""), 40058},
		"unknown type":        {edit(claimCard, "button_interaction", "button"), 42031},
		"no title":            {edit(claimCard, `"title"`, `"desc"`), 41016},
		"notice with no link": {edit(textCard, ","+link, ""), 42045},
		"link with no scheme": {edit(textCard, "https://", ""), 45034},
		"no picture":          {edit(newsCard, `"card_image":{"url":"https://example.com/a.png"},`, ""), 42044},
		"key too long":        {edit(claimCard, "claim", strings.Repeat("k", 1025)), 42039},
		"key twice":           {edit(claimCard, "[", `[{"text":"x","key":"claim"},`), 42039},
		"no button text":      {edit(claimCard, "抢单", ""), 42038},
		"seven rows":          {claimCard + list("horizontal_content_list", `{"keyname":"a"}`, 7), 42035},
		"row with no name":    {claimCard + list("horizontal_content_list", `{"value":"a"}`, 1), 42027},
		"four jumps":          {textCard + list("jump_list", `{"title":"a"}`, 4), 42042},
		"five paragraphs":     {newsCard + list("vertical_content_list", `{"title":"a"}`, 5), 42036},
		"option twice":        {edit(voteCard, "soup", "rice"), 42040},
		"question twice":      {edit(formCard, `"to"`, `"from"`), 42043},
		"no submit button":    {edit(formCard, ","+submit, ""), 42046},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, Switches{}, func(f *fixture) {
				equal(f, f.call(Send, "", sendBody(bothUsers, "t", test.card)).Errcode, test.want)
				refused := min(test.want, 1)
				f.wantViolations(refused)
				equal(f, f.app.Sent(), 1-refused)
			})
		})
	}
}

func TestSend_LongTextIsAcceptedButRecorded(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		for i, length := range []int{36, 37} {
			card := strings.Replace(claimCard, "工单", strings.Repeat("长", length), 1)
			equal(f, f.call(Send, "", sendBody(bothUsers, fmt.Sprint(i), card)).Errcode, 0)
			f.wantViolations(i)
		}
	})
}

func TestReply_CardRules(t *testing.T) {
	const (
		title  = "<MainTitle><Title>好</Title></MainTitle>"
		action = "<CardAction><Type>1</Type><Url>https://example.com</Url></CardAction>"
		option = "<QuestionKey>q</QuestionKey><Disable>true</Disable><OptionList><Id>a</Id><Text>A</Text></OptionList>"
		send   = "<SubmitButton><Text>Go</Text><Key>go</Key></SubmitButton>"
		button = "<CardType>button_interaction</CardType>" + title + "<ButtonList><Text>A</Text><Key>a</Key></ButtonList>"
	)
	for card, problem := range map[string]string{
		"<CardType>text_notice</CardType>" + title + action:                                                           "",
		"<CardType>news_notice</CardType>" + title + action + "<CardImage><Url>https://example.com</Url></CardImage>": "",
		"<CardType>vote_interaction</CardType>" + title + wrap("CheckBox", option) + send:                             "",
		"<CardType>multiple_interaction</CardType>" + title + wrap("SelectList", option) + send:                       "",

		button + "<ReplaceText>done</ReplaceText>":                    "",
		button + "<TaskId>t</TaskId>":                                 "no element <TaskId>",
		button + "<ButtonList><item><Key>b</Key></item></ButtonList>": "no element <item>",
		button + "<Source></Source>":                                  "Source is empty",
		button + title:                                                "<MainTitle> twice",
		button + "<SubTitleText>\x01</SubTitleText>":                  "illegal character",
		"<CardType>text_notice</CardType>" + title:                    "card_action is missing",
	} {
		inBubble(t, Switches{}, func(f *fixture) {
			f.sendClaim("t")
			f.replyWith("update_template_card", wrap("TemplateCard", card))
			reply := f.prepare("lisi").Deliver(f.Context())
			if problem == "" {
				f.check(reply.Err)
				equal(f, f.copyOf("lisi").Title(), "好")
				return
			}
			contains(f, fmt.Sprint(reply.Err), problem)
			equal(f, f.copyOf("lisi").Title(), "工单")
			f.wantViolations(1)
		})
	}
}
