//go:build system

package console

import (
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/browser"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// fill sets an input that is not typed into letter by letter, such as a date's.
func fill(p *browser.Page, name, value string) {
	p.WaitFor(`(e => (e.value = ` + browser.Quote(value) + `, e.dispatchEvent(new Event("input"))))(document.querySelector('[name="` + name + `"]'))`)
}

func TestRotas_AreMadePreviewedOverriddenAndReported(t *testing.T) {
	s := startSite(t, 1, "")
	s.readDirectory()
	rota := func() view.Rota { return rig.Must(rig.Get[view.Rota](t.Context(), s.API(), "/v1/rotas/night"))(t) }
	p := s.open(s.Token, "rotas")

	p.ClickText(".heading button", "Import holidays")
	browser.Eval[bool](p, `(input => {
		const files = new DataTransfer();
		files.items.add(new File(['\ufeff{"year": 2090,\r\n"days": [{"name": "假", "date": "2090-03-15", "isOffDay": true}]}'], "2090.json"));
		input.files = files.files;
		return input.dispatchEvent(new Event("change"));
	})(document.querySelector("dialog input"))`)
	confirm(p)

	p.ClickText(".heading a", "New rota")
	p.Type("[name=name]", "night")
	p.Choose("[name=time_zone]", "Europe/London")
	pick(p, "layers[0].users", "张三", "张三")
	pick(p, "layers[0].users", "lisi", "李四")
	p.Click(`.chip [aria-label="Move up 李四"]`)
	pick(p, "fallback", "王五", "王五")
	fill(p, "layers[0].start", "2020-01-06T09:00")
	p.Type(`[name="layers[0].turn"]`, "99")
	p.WaitText(`.invalid[data-key="layers[0].turn"]`, "366d")
	p.Type(`[name="layers[0].turn"]`, "1")
	p.WaitText(".shifts:not(.outdated) .shift", "09:00 张三")
	if all := rig.Must(rig.Get[view.Rotas](t.Context(), s.API(), "/v1/rotas"))(t); len(all.Items) > 0 {
		t.Fatalf("the preview made %+v", all)
	}
	p.ClickText(".preview button", "Save")
	confirm(p)
	p.WaitText(".notice", "On call now")
	if r := rota(); strings.Join(r.Layers[0].Users, " ") != "lisi zhangsan" || r.TimeZone != "Europe/London" {
		t.Errorf("%+v", r)
	}

	// The clocks go forward within this override, whose times are the rota's and not the browser's.
	turnTo(p, "rotas/night?month=2090-03", "night")
	p.WaitText(`.date[data-key="2090-03-15"] .badge`, "Off")
	p.ClickText(".heading button", "Add an override")
	pick(p, "user", "赵六", "赵六")
	fill(p, "start", "2090-03-25T20:00")
	fill(p, "end", "2090-03-26T08:00")
	confirm(p)
	p.WaitText(`.date[data-key="2090-03-25"] .shift`, "20:00 赵六")
	p.WaitText(`.date[data-key="2090-03-26"] .shift`, "08:00 ")
	if o := rota().Overrides[0]; o.Start.Hour() != 20 || o.End.Hour() != 7 {
		t.Errorf("the override runs from %v to %v", o.Start, o.End)
	}
	wantCSV(t, exported(p, ".month-of-shifts button", "CSV"), 7, "2090-03-25 20:00:00,2090-03-26 08:00:00,Europe/London,赵六,zhaoliu")
	if file := exported(p, ".month-of-shifts button", "iCalendar"); !strings.Contains(file, "DTSTART:20900325T200000Z") {
		t.Errorf("the calendar is %q", file)
	}
	wantCSV(t, exported(p, ".overrides button", "CSV"), 1, "2090-03-25 20:00:00,2090-03-26 08:00:00,Europe/London,赵六,zhaoliu,,")
	p.ClickText(".overrides button", "Remove")
	confirm(p)
	p.WaitText(".overrides", "No overrides")

	p.ClickText(".heading button", "Ask for cover")
	pick(p, "user", rota().Shifts[0].Users[0], "")
	confirm(p)
	cover := s.sentCard(p)
	taker := cover.To.Users[0]
	s.press(cover.ID, taker)
	s.post("/v1/cards/"+s.send(newCard(card.RuleApprove, "采购", "lisi"))+"/cancel", nil)

	p.ClickText("nav a", "Reports")
	p.WaitText(".tile", "Cancelled 1")
	p.WaitCount(`.by-day rect[data-outcome="claimed"]`, 1)
	p.WaitCount(".time_to_decide circle", 1)
	wantCSV(t, exported(p, ".figures-by button", "CSV"), 1, "\r\n"+taker+",")
	wantCSV(t, exported(p, ".hours button", "CSV"), 2, "lisi,李四,night,")
	p.ClickText(".figures-by .segments button", "Rule")
	p.ClickText(".figures-by a", "Approval")
	p.WaitText(".cards", "采购")
	wantTexts(t, p, ".card-link", "采购")

	turnTo(p, "rotas?edit=1", "New rota")
	p.Type("[name=name]", "night")
	pick(p, "layers[0].users", "lisi", "李四")
	pick(p, "fallback", "lisi", "李四")
	p.WaitText(".invalid", "has this name already")
	turnTo(p, "rotas/night", "night")
	p.ClickText(".heading button", "Delete")
	confirm(p)
	p.WaitText(".rotas", "No rotas yet")
}
