//go:build system

package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// Keys for Press that are not text.
const (
	Tab       = kb.Tab
	Enter     = kb.Enter
	Escape    = kb.Escape
	Backspace = kb.Backspace
	Down      = kb.ArrowDown
)

const pollInterval = 50 * time.Millisecond

// Eval returns the value of a JavaScript expression, awaiting a promise.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	return must(p, expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Quote returns text as a JavaScript string.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}

// await polls an expression until it is neither null nor an error, as it may be
// while a page loads.
func await[T any](p *Page, what, expression string) T {
	p.t.Helper()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); ; <-tick.C {
		value, err := run(p, chromedp.Evaluate[*T](expression))
		if err == nil && value != nil {
			return *value
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("browser: waited %v for %s (last error: %v)", patience, what, err)
		}
	}
}

// matches is an expression for the visible elements of a CSS selector.
func matches(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].filter(e => e.checkVisibility())", Quote(selector))
}

// first is an expression for the first such element that holds text.
func first(selector, text string) string {
	return fmt.Sprintf("%s.find(e => e.textContent.includes(%s))", matches(selector), Quote(text))
}

// WaitFor waits until a JavaScript expression is truthy.
func (p *Page) WaitFor(expression string) {
	p.t.Helper()
	await[bool](p, expression, "("+expression+") ? true : null")
}

// WaitText waits until a visible element of a CSS selector holds text, which may be empty.
func (p *Page) WaitText(selector, text string) {
	p.t.Helper()
	await[bool](p, fmt.Sprintf("%q in %s", text, selector), first(selector, text)+" ? true : null")
}

// WaitCount waits until exactly n elements of a CSS selector are visible.
func (p *Page) WaitCount(selector string, n int) {
	p.t.Helper()
	await[bool](p, fmt.Sprintf("%d of %s", n, selector), fmt.Sprintf("%s.length === %d || null", matches(selector), n))
}

// Texts returns the text of each element of a CSS selector that is visible now.
func (p *Page) Texts(selector string) []string {
	p.t.Helper()
	return Eval[[]string](p, matches(selector)+".map(e => e.textContent)")
}

// Click waits for a visible element of a CSS selector, and clicks it.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.ClickText(selector, "")
}

// aim is a function that returns where to click an element. A live page may move
// it before the click lands, so it also has a click that misses do nothing.
const aim = `(e => {
	if (!e || e.disabled) return null;
	e.scrollIntoView({block: "center", inline: "center", behavior: "instant"});
	const box = e.getClientRects()[0], x = box.x + box.width / 2, y = box.y + box.height / 2;
	if (!e.contains(document.elementFromPoint(x, y))) return null;
	removeEventListener("click", window.guardClick, true);
	window.clickMissed = true;
	window.guardClick = click => {
		window.clickMissed = !e.contains(click.target);
		if (window.clickMissed) click.preventDefault(), click.stopImmediatePropagation();
	};
	addEventListener("click", window.guardClick, {capture: true, once: true});
	return [x, y];
})`

// ClickText clicks the first visible element of a CSS selector that holds text,
// once it is enabled and nothing covers it.
func (p *Page) ClickText(selector, text string) {
	p.t.Helper()
	const attempts = 10
	what := fmt.Sprintf("%q in %s", text, selector)
	for range attempts {
		at := await[[2]float64](p, what+" to be clickable", aim+"("+first(selector, text)+")")
		must(p, "click "+what, chromedp.MouseClickXY(at[0], at[1]))
		if !await[bool](p, "the click on "+what, "window.clickMissed === true") {
			return
		}
	}
	p.t.Fatalf("browser: %s moved away from %d clicks", what, attempts)
}

// Type replaces what an input holds by typing text.
func (p *Page) Type(selector, text string) {
	p.t.Helper()
	p.Click(selector)
	Eval[chromedp.Void](p, "document.activeElement.select()")
	p.Press(Backspace + text)
}

// Choose picks the option of a select that has the given value.
func (p *Page) Choose(selector, value string) {
	p.t.Helper()
	await[bool](p, fmt.Sprintf("option %q of %s", value, selector), fmt.Sprintf(`((e, value) => {
		if (!e || ![...e.options].some(option => option.value === value)) return null;
		e.value = value;
		for (const type of ["input", "change"]) e.dispatchEvent(new Event(type, {bubbles: true}));
		return true;
	})(%s, %s)`, first(selector, ""), Quote(value)))
}

// Press sends keys to whatever has the focus.
func (p *Page) Press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		// As from a real keyboard, the text comes with the key, so that a page can refuse both.
		if i := slices.IndexFunc(events, func(e *input.DispatchKeyEventParams) bool { return e.Type == kb.KeyChar }); i > 0 {
			events[0].Text = events[i].Text
			events = slices.Delete(events, i, i+1)
		}
		for _, event := range events {
			must(p, "press a key", chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
				_, err := chromedp.Call(ctx, input.DispatchKeyEvent, *event)
				return err
			}))
		}
	}
}

// TabTo presses Tab until the focus is on an element that matches selector.
func (p *Page) TabTo(selector string) {
	p.t.Helper()
	for range 100 {
		if p.Press(Tab); Eval[bool](p, "document.activeElement.matches("+Quote(selector)+")") {
			return
		}
	}
	p.t.Fatalf("the Tab key does not reach %s", selector)
}
