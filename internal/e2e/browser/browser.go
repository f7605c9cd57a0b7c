//go:build system

// Package browser drives Chromium for tests, with a real mouse and keyboard.
//
// A test fails if its page throws, logs an error, breaks its content security
// policy, or asks for anything from a host that the test did not visit. The
// browser can reach nothing but 127.0.0.1.
package browser

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// screenshotsVariable names the folder for screenshots. Unset, none are taken.
const screenshotsVariable = "DIBS_SCREENSHOTS"

// patience bounds every wait. It is long because CI is slow, not pages.
const patience = 45 * time.Second

// Viewport is the size of the window, in CSS pixels.
type Viewport struct {
	Width, Height int64
	Mobile        bool
}

// The sizes that pages are made for.
var (
	Desktop = Viewport{Width: 1280, Height: 800}
	Phone   = Viewport{Width: 390, Height: 844, Mobile: true}
)

// Scheme is the colour scheme that the system prefers.
type Scheme string

// The schemes.
const (
	Light Scheme = "light"
	Dark  Scheme = "dark"
)

// Page is the one tab of a browser of its own.
type Page struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	hosts    []string
	requests []string
	faults   []string
}

// Open starts Chromium at desktop size, light and in English, until the test ends.
func Open(t testing.TB) *Page {
	t.Helper()
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options(t)...)
	ctx, stop := chromedp.NewContext(allocator)
	p := &Page{t: t, ctx: ctx}
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		if t.Failed() {
			p.describe()
		}
		stop()
		stopAllocator()
		watchers.Wait()
		for _, fault := range p.faults {
			t.Errorf("browser: %s", fault)
		}
	})
	// The first call starts the browser, and its context must outlive it.
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watchers.Go(func() {
		for message, err := range messages {
			if err == nil {
				p.noteMessage(message)
			}
		}
	})
	watchers.Go(func() {
		for event, err := range requests {
			if err == nil {
				p.noteRequest(event.Request.URL)
			}
		}
	})
	p.Resize(Desktop)
	p.Prefer(Light)
	p.Speak("en-US")
	return p
}

func options(t testing.TB) []chromedp.ExecAllocatorOption {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: install Debian's chromium", err)
	}
	all := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		all = append(all, chromedp.NoSandbox) // Chromium refuses to start as root without it.
	}
	return all
}

// noteMessage ignores failed requests: tests stop servers and give wrong tokens
// on purpose, and check what the page makes of it.
func (p *Page) noteMessage(m chromedp.ConsoleMessage) {
	if m.IsException() || m.Type == chromedp.ConsoleError && m.Source != "network" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = append(p.faults, m.String()+" ("+m.URL+")")
	}
}

func (p *Page) noteRequest(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, address)
	if u, err := url.Parse(address); err != nil || u.Host != "" && !slices.Contains(p.hosts, u.Host) {
		p.faults = append(p.faults, "request to another host: "+address)
	}
}

// Requests returns the address of every request so far, in order.
func (p *Page) Requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Visit loads an address, and lets the page use that host from now on.
func (p *Page) Visit(address string) {
	p.t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		p.t.Fatal(err)
	}
	p.mu.Lock()
	p.hosts = append(p.hosts, u.Host)
	p.mu.Unlock()
	// By way of a blank page, because a change of fragment alone loads nothing.
	must(p, "leave the page", chromedp.Navigate("about:blank"))
	must(p, "visit "+address, chromedp.Navigate(address))
}

// Resize sets the size of the window.
func (p *Page) Resize(v Viewport) {
	p.t.Helper()
	var extras []chromedp.EmulateViewportOption
	if v.Mobile {
		extras = append(extras, chromedp.EmulateMobile)
	}
	must(p, "resize", chromedp.EmulateViewport(v.Width, v.Height, extras...))
}

// Prefer sets the system's colour scheme.
func (p *Page) Prefer(scheme Scheme) {
	p.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: string(scheme)}}
	must(p, "set the colour scheme", chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	}))
}

// Speak sets the browser's language, such as zh-CN, for pages loaded from now on.
func (p *Page) Speak(language string) {
	p.t.Helper()
	params := emulation.SetUserAgentOverrideParams{UserAgent: Eval[string](p, "navigator.userAgent"), AcceptLanguage: language}
	must(p, "set the language", chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetUserAgentOverride, params)
		return err
	}))
}

// Screenshot saves the whole page as name.png in $DIBS_SCREENSHOTS, if that is set.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	if err := p.screenshot(name); err != nil {
		p.t.Fatalf("screenshot %s: %v", name, err)
	}
}

func (p *Page) screenshot(name string) error {
	folder := os.Getenv(screenshotsVariable)
	if folder == "" {
		return nil
	}
	// A fixed header is pictured wherever the page has scrolled to.
	if _, err := run(p, chromedp.Evaluate[chromedp.Void]("scrollTo(0, 0)")); err != nil {
		return err
	}
	const lossless = 100
	image, err := run(p, chromedp.FullScreenshot(lossless))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, name+".png"), image, 0o644)
}

// describe leaves what a failed test saw.
func (p *Page) describe() {
	text, err := run(p, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText.slice(0, 3000)"))
	if err == nil {
		p.t.Logf("the page showed: %s", text)
		err = p.screenshot("failed-" + url.PathEscape(p.t.Name()))
	}
	if err != nil {
		p.t.Logf("describe the page: %v", err)
	}
}

func run[T any](p *Page, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](p *Page, what string, action chromedp.Action[T]) T {
	p.t.Helper()
	value, err := run(p, action)
	if err != nil {
		p.t.Fatalf("browser: %s: %v", what, err)
	}
	return value
}
