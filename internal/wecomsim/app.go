package wecomsim

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const tokenLife = 2 * time.Hour

// AppConfig is a self-built app's page in WeCom's admin console. Settings left
// empty get fixed test values.
type AppConfig struct {
	AgentID int
	Secret  string
	Token   string
	AESKey  string
}

// App is a self-built app. Its AppConfig is complete, and must not be changed.
type App struct {
	AppConfig
	Board
	sealer sealer

	urls     []string
	turn     int // of the load balancer
	token    *token
	received map[person]*window
	today    dailyCount
	view     view
	closed   bool // by WeCom, for disuse

	trustedDomain string
	visits        map[string]*visit // by code
}

// AddApp adds an app. It panics if the agent id is taken or the key malformed.
func (s *Sim) AddApp(cfg AppConfig) *App {
	s.mu.Lock()
	defer s.mu.Unlock()
	cfg.AgentID = cmp.Or(cfg.AgentID, 1000017+len(s.apps))
	cfg.Secret = cmp.Or(cfg.Secret, fmt.Sprint("simulated-secret-", cfg.AgentID))
	cfg.Token = cmp.Or(cfg.Token, fmt.Sprint("SimulatedToken", cfg.AgentID))
	cfg.AESKey = cmp.Or(cfg.AESKey, fmt.Sprintf("SimulatedKey%031d", cfg.AgentID))
	sealer, err := newSealer(cfg.Token, cfg.AESKey, s.corpID)
	if err != nil {
		panic("wecomsim: " + err.Error())
	}
	if s.apps[cfg.AgentID] != nil {
		panic(fmt.Sprintf("wecomsim: agent id %d is taken", cfg.AgentID))
	}
	app := &App{AppConfig: cfg, sealer: sealer, received: map[person]*window{}, visits: map[string]*visit{}}
	app.view = newView(&s.directory, Range{Departments: []int{RootDepartment}})
	app.Board = Board{sim: s, channel: app, byID: map[string]*task{}}
	s.apps[cfg.AgentID] = app
	return app
}

// SetCallbackURLs says where callbacks go. Several URLs stand for the nodes
// behind a load balancer, which takes them in turn and moves on to the next
// when a connection fails. An app with none cannot send cards that call back.
func (a *App) SetCallbackURLs(urls ...string) {
	a.sim.mu.Lock()
	defer a.sim.mu.Unlock()
	a.urls = slices.Clone(urls)
}

type token struct {
	value   string
	app     *App
	expires time.Time
}

// ExpireTokens ends every access token early, as WeCom may.
func (s *Sim) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tokens {
		t.expires = time.Time{}
	}
}

type tokenResponse struct {
	status
	AccessToken string `json:"access_token"`
	ExpiresIn   int    `json:"expires_in"`
}

func (s *Sim) getToken(corpID, secret string) (tokenResponse, *refusal) {
	switch {
	case corpID == "":
		return tokenResponse{}, malformed(41002, "corpid missing")
	case secret == "":
		return tokenResponse{}, malformed(41004, "corpsecret missing")
	case corpID != s.corpID:
		return tokenResponse{}, refuse(40013, "invalid corpid")
	}
	now := time.Now()
	for _, app := range s.apps {
		if app.Secret != secret || app.closed {
			continue
		}
		if app.token == nil || app.token.expires.Sub(now) < time.Second || s.switches.NewTokenEachFetch {
			app.token = &token{s.newID("simtoken"), app, now.Add(tokenLife)}
			s.tokens[app.token.value] = app.token
		}
		return tokenResponse{accepted(), app.token.value, int(app.token.expires.Sub(now) / time.Second)}, nil
	}
	return tokenResponse{}, refuse(40001, "invalid credential")
}

// authenticate returns the app that an access token belongs to.
func (s *Sim) authenticate(accessToken, from string) (*App, *refusal) {
	t := s.tokens[accessToken]
	switch {
	case accessToken == "":
		return nil, malformed(41001, "access_token missing")
	case t == nil:
		return nil, refuse(40014, "invalid access_token")
	case !time.Now().Before(t.expires):
		return nil, refuse(42001, "access_token expired")
	case slices.Contains(s.distrusted, from):
		return nil, injected(60020, from)
	}
	return t.app, nil
}

func (a *App) checkAgent(agentID int) *refusal {
	switch {
	case agentID == 0:
		return malformed(41011, "agentid missing")
	case a.sim.apps[agentID] == nil:
		return refuse(40056, "invalid agentid")
	case agentID != a.AgentID:
		return refuse(301002, "not allow operate another agent with this accesstoken")
	}
	return nil
}
