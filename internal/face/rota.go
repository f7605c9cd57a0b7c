package face

import (
	"fmt"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"dibs/internal/card"
)

// ShiftNews is what somebody is told when their shift begins.
type ShiftNews struct {
	Rota string
	// End is zero if none is in sight.
	End card.Time
	// Open and Held count the rota's cards, and First has the first CardsShown of them.
	Open, Held int
	First      []card.Card
}

// CardsShown is how many cards or shifts a card has room to list.
const CardsShown = 4

// ShiftNotice words the notice at the start of a shift.
func (p Painter) ShiftNotice(news ShiftNews, names func(user string) string) card.Spec {
	s := card.Spec{Title: fmt.Sprintf(p.say("轮到你值班了：%s", "You are on call: %s"), news.Rota)}
	if news.End != 0 {
		s.Fields = append(s.Fields, card.Field{Name: p.say("值班至", "Until"), Value: p.DayAndTime(news.End)})
	}
	if news.Open+news.Held == 0 {
		s.Text = p.say("没有待处理或处理中的事项", "Nothing is open or held")
		return s
	}
	s.Fields = append(s.Fields,
		card.Field{Name: p.say("待处理", "Open"), Value: fmt.Sprint(news.Open)},
		card.Field{Name: p.say("处理中", "Held"), Value: fmt.Sprint(news.Held)})
	var lines []string
	for _, c := range news.First {
		line := headline(c.Spec.Title)
		if c.State == card.Held {
			line = join(separator, line, names(c.Winners[0]))
		}
		lines = append(lines, line)
	}
	s.Text = p.bullets(lines, news.Open+news.Held)
	return s
}

// headline cuts a title to one line, so that a long one cannot crowd out the rest.
func headline(title string) string {
	const room = 28
	var line strings.Builder
	characters := uniseg.NewGraphemes(strings.Join(strings.Fields(title), " "))
	for n := 0; characters.Next(); n++ {
		if n == room || line.Len()+len(characters.Str()) > card.MaxKey {
			return line.String() + "…"
		}
		line.WriteString(characters.Str())
	}
	return line.String()
}

// bullets lists the first few of total things, and counts the rest.
func (p Painter) bullets(first []string, total int) string {
	text := "• " + strings.Join(first, "\n• ")
	if rest := total - len(first); rest > 0 {
		text += "\n" + fmt.Sprintf(p.say("还有 %d 项", "and %d more"), rest)
	}
	return text
}

// Stretch is a length of time on call.
type Stretch struct{ Start, End card.Time }

// CoverRequest words the card that asks for cover of somebody's shifts.
func (p Painter) CoverRequest(rota, asker string, shifts []Stretch) card.Spec {
	var lines []string
	for _, s := range shifts[:min(len(shifts), CardsShown)] {
		lines = append(lines, fmt.Sprintf(p.say("%s 至 %s", "%s to %s"), p.DayAndTime(s.Start), p.DayAndTime(s.End)))
	}
	var total time.Duration
	for _, s := range shifts {
		total += s.End.Time().Sub(s.Start.Time())
	}
	hours := strings.TrimSuffix(fmt.Sprintf("%.1f", max(total.Hours(), 0.1)), ".0")
	return card.Spec{
		Title: fmt.Sprintf(p.say("%s 请人替班", "%s asks for cover"), asker),
		Text:  p.bullets(lines, len(shifts)),
		Fields: []card.Field{
			{Name: p.say("值班表", "Rota"), Value: rota},
			{Name: p.say("共计", "Total"), Value: fmt.Sprintf(p.say("%s 小时", "%sh"), hours)},
		},
		Labels: &card.Labels{Claim: p.say("我来替班", "I'll cover")},
	}
}

// DayAndTime is Moment with the day of the week.
func (p Painter) DayAndTime(t card.Time) string {
	local := p.local(t)
	weekday := p.say("周"+string([]rune("日一二三四五六")[local.Weekday()]), local.Format("Mon"))
	return local.Format("01-02 ") + weekday + local.Format(" 15:04")
}
