package playground

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
)

const maxPage = 4 << 20

// newBrowsers gives each phone cookies of its own. The visitor's one browser
// could not be signed in as three people at once.
func newBrowsers(cfg Config) map[string]*http.Client {
	browsers := map[string]*http.Client{}
	for _, user := range cfg.Phones {
		jar, _ := cookiejar.New(nil) // It has no options to refuse.
		browsers[user] = &http.Client{
			Jar: jar, Transport: cfg.Hooks.Web, Timeout: actionTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	return browsers
}

// browse is WeCom's own browser on one phone. It shows what lies under
// Config.HomeURL under an address of the playground's, and signs the phone's owner in when asked.
func (p *page) browse(w http.ResponseWriter, r *http.Request) {
	user := r.PathValue("user")
	browser := p.browsers[user]
	home, err := url.Parse(p.HomeURL)
	if browser == nil || err != nil {
		http.NotFound(w, r)
		return
	}
	mark := "/phones/" + user + "/"
	mount, rest, _ := strings.Cut(r.RequestURI, mark)
	request, err := http.NewRequestWithContext(r.Context(), r.Method, p.HomeURL+rest, http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request.ContentLength = r.ContentLength
	request.Header.Set("Content-Type", r.Header.Get("Content-Type"))
	got, err := p.fetch(browser, request, user)
	if err != nil {
		http.Error(w, "打不开：没有节点在运行。This cannot be opened: no node is running.", http.StatusBadGateway)
		return
	}
	if got.location != nil {
		w.Header().Set("Location", mount+mark+strings.TrimPrefix(got.location.RequestURI(), home.Path))
	}
	w.Header().Set("Content-Type", got.header.Get("Content-Type"))
	w.Header().Set("Content-Security-Policy", strings.Replace(got.header.Get("Content-Security-Policy"), "frame-ancestors 'none'", "frame-ancestors 'self'", 1))
	w.WriteHeader(got.status)
	_, _ = io.WriteString(w, strings.ReplaceAll(string(got.body), `="`+home.Path, `="`+mount+mark)) // A visitor who has left needs no answer.
}

type fetched struct {
	status   int
	header   http.Header
	location *url.URL
	body     []byte
}

// fetch makes one request. If that leads to WeCom's sign-in, location is where the sign-in leads.
func (p *page) fetch(browser *http.Client, request *http.Request, user string) (fetched, error) {
	response, err := browser.Do(request)
	if err != nil {
		return fetched{}, err
	}
	defer response.Body.Close()
	got := fetched{status: response.StatusCode, header: response.Header}
	if got.location, _ = response.Location(); got.location == nil || got.location.Host == request.URL.Host {
		got.body, err = io.ReadAll(io.LimitReader(response.Body, maxPage))
		return got, err
	}
	back, err := p.Sim.Authorize(got.location.String(), user)
	if err == nil {
		got.location, err = url.Parse(back)
	}
	return got, err
}
