//go:build system

package console

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dibs/internal/e2e/browser"
)

// flaws lists what is wrong with the open page, whatever it shows.
const flaws = `(() => {
	const all = selector => [...document.querySelectorAll(selector)].filter(e => e.checkVisibility());
	const ownText = e => [...e.childNodes].filter(node => node instanceof Text).map(node => node.data).join("");
	const ours = all("body *").filter(e => !e.closest("[translate=no], pre")).map(ownText);
	const english = document.documentElement.lang === "en";
	return [
		...all("main *, dialog *, nav *").filter(e => e.getBoundingClientRect().right > WIDTH).map(e => "too wide: " + e.outerHTML),
		...all("body *").map(ownText).filter(text => /undefined|null|NaN|false|\[object/.test(text)).map(text => "stray value: " + text),
		...ours.filter(text => english && /\p{Script=Han}/u.test(text)).map(text => "not translated: " + text),
		...all("a, button").filter(e => !e.textContent && !e.ariaLabel).map(e => "no name: " + e.outerHTML),
		...all("main *, dialog *").filter(e => e instanceof HTMLElement && !e.matches(".card-link, input, select") &&
			getComputedStyle(e).overflowX === "hidden" && e.scrollWidth > e.clientWidth).map(e => "cut off: " + e.outerHTML),
		...all("input, select, textarea").filter(e => e.labels.length === 0 && !e.ariaLabel).map(e => "no label: " + e.outerHTML),
	].slice(0, 5).map(flaw => flaw.slice(0, 200));
})()`

// With DIBS_SCREENSHOTS set, this also leaves a picture of every page.
func TestConsole_ShowsEveryPageAtEverySize(t *testing.T) {
	s := startSite(t, 1, `backup.dir = "backups"`)
	pages := []sample{
		{"overview", "overview", ".doctor", "backend:erp"},
		{"cards", "cards", ".cards", "工单 4711"},
		{"queue", "queue", ".jobs", "card.claimed"},
		{"filters", "cards?user=李四&as=winner", ".cards", "工单 4713"},
		{"reports", "reports", ".hours", "张三"},
		{"rotas", "rotas", ".rotas", "ops"},
		{"rota", "rotas/ops", ".overrides", "赵六"},
		{"rota-editor", "rotas/ops?edit=1", ".coming .shift", "张三"},
		{"missing", "cards/dibs_00000000000000000000000000", ".failure", ""},
	}
	pages = append(pages, s.sendSamples()...)
	p := browser.Open(t)
	p.Speak("zh-CN")
	p.Visit(s.Nodes[0].URL)
	p.WaitText("h1", "登录")

	lookAsItIs := func(name, language string) {
		for size, viewport := range map[string]browser.Viewport{"desktop": browser.Desktop, "phone": browser.Phone} {
			p.Resize(viewport)
			for _, flaw := range browser.Eval[[]string](p, strings.Replace(flaws, "WIDTH", fmt.Sprint(viewport.Width), 1)) {
				t.Errorf("%s, %s, %s: %s", name, language, size, flaw)
			}
			p.Screenshot(name + "-" + language + "-" + size)
		}
	}
	// look ends in the language and the colours in which it began.
	look := func(name string) {
		for _, language := range []string{"zh", "en"} {
			lookAsItIs(name, language)
			browser.Eval[bool](p, `["language", "theme"].every(id => !document.getElementById(id).click())`)
		}
	}
	look("sign-in")
	signIn(p, s.Token)
	for _, page := range pages {
		browser.Eval[string](p, "location.hash = "+browser.Quote("#/"+page.route))
		p.WaitText(page.selector, page.text)
		look(page.name)
		if page.name == "steps" {
			p.ClickText(".heading button", "转交")
			p.Type("dialog .picker input", "员工001")
			p.WaitText("dialog .found", "u0010")
			lookAsItIs("hand-over", "zh")
		}
	}
	turnTo(p, "cards/new", "发卡片")
	p.Type("[name=title]", "周五聚餐吃什么？")
	pick(p, "to", "财务", "财务部")
	p.WaitText(".face", "周五聚餐")
	look("compose")
	p.ClickText(".segments button", "审批")
	p.Click("[name=inSteps]")
	look("compose-steps")
}

func TestConsole_FollowsTheBrowserUntilTheReaderChooses(t *testing.T) {
	s := startSite(t, 1, "")
	p := browser.Open(t)
	background := func(colour string) { p.WaitFor(`getComputedStyle(document.body).backgroundColor === "` + colour + `"`) }
	const light, dark = "rgb(243, 245, 248)", "rgb(17, 21, 27)"
	p.Visit(s.Nodes[0].URL)
	p.WaitText("h1", "Sign in")
	background(light)
	p.Prefer(browser.Dark)
	background(dark)

	p.Click("#language")
	p.Click("#theme")
	p.Visit(s.Nodes[0].URL)
	p.WaitText("h1", "登录")
	background(light)
}

// A value that the API gains must not reach the reader as a bare identifier.
func TestTerms_NameEveryValueOfTheAPI(t *testing.T) {
	s := startSite(t, 1, "")
	p := browser.Open(t)
	p.Visit(s.Nodes[0].URL)
	for kind, property := range map[string]string{
		"role": "Caller.properties.role", "member": "Member.properties.role", "job": "Job.properties.kind",
		"rule": "Detail.properties.rule", "state": "Detail.properties.state", "outcome": "Detail.properties.outcome",
		"delivery": "Delivery.properties.state", "standing": "Person.properties.status", "answer": "Person.properties.answer",
		"event": "Event.properties.type", "verdict": "Event.properties.verdict", "resolution": "Alert.properties.resolution",
		"priority": "Detail.properties.priority", "step": "Step.properties.state", "wait": "Wait.properties.for", "outdated": "Outdated.properties.since",
		"grouping": "CardReport.properties.by", "counted": "Outcomes", "cause": "Explanation.properties.cause",
	} {
		named := browser.Eval[[]string](p, `Promise.all([import("./js/terms.js"), import("./js/cards/causes.js")])
			.then(([{TERMS}, {causes}]) => Object.keys({...TERMS, cause: causes("", {delivery: {}})}.`+kind+`).sort())`)
		values := browser.Eval[[]string](p, `fetch("openapi.json").then(r => r.json()).then(api => api.components.schemas.`+property+`)
			.then(list => (list.enum ?? list["x-extensible-enum"] ?? Object.keys(list.properties)).sort())`)
		if !slices.Equal(named, values) {
			t.Errorf("the console's terms for %s are %q, and the API has %q", kind, named, values)
		}
	}
}
