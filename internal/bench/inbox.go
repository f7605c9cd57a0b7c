package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/store"
)

const (
	// inboxCards is how many cards wait for the visitor, and how many they hold. It is
	// less than a page, so that the search cannot end early.
	inboxCards = 10
	inboxGoal  = 2
	fewCards   = 1000
	homePath   = "/me/" + fixture.App + "/"
)

// pageConfig turns the personal page on. Neither address is ever called.
func (b *bench) pageConfig() string {
	return fmt.Sprintf("page_url = %q\noauth_url = \"%[1]s/oauth\"\n", b.standIn.URL)
}

// visitorsCards makes the cards that the visitor's page lists.
func visitorsCards(f *filler) {
	spec, ids := heldTicket(), newCards(2*inboxCards)
	f.send(spec, card.Audience{Users: []string{visitor}}, ids...)
	for _, id := range ids[:inboxCards] {
		f.press(id.String(), visitor, card.MoveClaim)
	}
	f.redraw()
}

// inbox loads the visitor's page from the big cluster and from a small one in turn.
// Every old card was sent to the visitor's department.
func (b *bench) inbox(ctx context.Context, big *agedCluster) error {
	const trials = 200
	history, err := b.historyFile(ctx, fewCards)
	if err != nil {
		return err
	}
	stock, err := b.stock(ctx, store.Format, history, visitorsCards)
	if err != nil {
		return err
	}
	small, err := b.startDibs(ctx, stock, dibsSetup{draining: true, config: b.pageConfig()})
	if err != nil {
		return err
	}
	defer small.close()
	var pages [2]page
	for i, c := range []*dibsCluster{small, big.dibsCluster} {
		if pages[i], err = signIn(ctx, c); err != nil {
			return err
		}
	}
	var times [2][]float64
	for range trials {
		for i, p := range pages {
			took, err := timeEach(1, func() error { return p.loadHome(ctx) })
			if times[i] = append(times[i], took...); err != nil {
				return err
			}
		}
	}
	t := table{{"Old cards", "Median, ms", "p99, ms"}}
	for i, count := range []int{fewCards, big.count} {
		t.add(thousands(count), hundredths(quantile(times[i], 0.5)), hundredths(quantile(times[i], 0.99)))
	}
	b.report.print("A person's lists", t)
	b.report.atMost(big.title()+": a person's lists against "+thousands(fewCards), quantile(times[1], 0.5)/quantile(times[0], 0.5), inboxGoal, "×")
	return nil
}

// page is the visitor's browser, at one node.
type page struct {
	http.Client
	origin string
}

// signIn goes to the leader, and plays WeCom's part of sending the visitor back with a code.
func signIn(ctx context.Context, c *dibsCluster) (p page, err error) {
	leader, err := c.Leader(ctx)
	if err != nil {
		return p, err
	}
	p.origin, p.Timeout = "http://"+leader.CallbackAddress, answerWait
	p.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if p.Jar, err = cookiejar.New(nil); err != nil {
		return p, err
	}
	_, location, err := p.load(ctx, homePath, http.StatusFound)
	if err != nil {
		return p, err
	}
	back, err := url.Parse(location.Query().Get("redirect_uri"))
	if err == nil {
		_, _, err = p.load(ctx, back.Path+"?code=bench&state="+location.Query().Get("state"), http.StatusSeeOther)
	}
	return p, err
}

func (p page) load(ctx context.Context, path string, status int) (body string, location *url.URL, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.origin+path, nil)
	if err != nil {
		return "", nil, err
	}
	response, err := p.Do(request)
	if err != nil {
		return "", nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != status {
		return "", nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	text, errBody := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	location, err = url.Parse(response.Header.Get("Location"))
	return string(text), location, errors.Join(errBody, err)
}

func (p page) loadHome(ctx context.Context) error {
	body, _, err := p.load(ctx, homePath, http.StatusOK)
	if listed := strings.Count(body, homePath+"cards/"); err == nil && listed != 2*inboxCards {
		err = fmt.Errorf("the visitor's page lists %d cards, not %d", listed, 2*inboxCards)
	}
	return err
}
