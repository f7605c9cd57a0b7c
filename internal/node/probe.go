package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"dibs/internal/card"
	"dibs/internal/config"
	"dibs/internal/wecom"
)

// probe tries everything that this node would call if it led. Any node may
// lead next, and each has its own address and firewall rules.
func (n *Node) probe(ctx context.Context, cfg *config.Config) findings {
	var probes []func(*findings)
	server := func(check, address string, proxy proxyChoice, roots *x509.CertPool) {
		probes = append(probes, func(f *findings) {
			switch onlyProxy, err := knock(ctx, address, proxy, roots); {
			case err != nil:
				f.fail(check, "check its URL and ca_file, and that this node may connect to it", "cannot be reached: %v", err)
			case onlyProxy:
				f.ok(check, "its proxy can be reached; what lies behind that was not tried")
			default:
				f.ok(check, "can be reached")
			}
		})
	}
	for _, name := range names(cfg.Apps) {
		probes = append(probes, func(f *findings) { n.probeApp(ctx, f, name) })
		if address := cfg.Apps[name].ForwardURL; address != "" {
			server("forward:"+name, address, nil, nil)
		}
	}
	for _, name := range names(cfg.Bots) {
		// To try the secret would evict the leader's socket.
		bot := cfg.Bots[name]
		server(string(card.Bot.Named(name)), "http"+strings.TrimPrefix(bot.URL, "ws"), chooseProxy(bot.Proxy), bot.Roots)
	}
	endpoints := func(kind card.DestinationKind, all map[string]config.Endpoint) {
		for _, name := range names(all) {
			server(string(kind.Named(name)), all[name].URL, http.ProxyFromEnvironment, all[name].Roots)
		}
	}
	endpoints(card.Backend, convert(cfg.Backends, func(b config.Backend) config.Endpoint { return b.Endpoint }))
	endpoints(card.Feed, convert(cfg.Feeds, func(f config.Feed) config.Endpoint { return f.Endpoint }))
	endpoints(card.Alerts, alertmanagers(cfg))
	probes = append(probes, n.checkSockets)

	results := make([]findings, len(probes))
	var running sync.WaitGroup
	for i, probe := range probes {
		running.Go(func() { probe(&results[i]) })
	}
	running.Wait()
	return slices.Concat(results...)
}

func (n *Node) probeApp(ctx context.Context, f *findings, name string) {
	client, ok := n.apps.Client(name)
	if !ok {
		return // a reload has just removed it
	}
	check := string(card.App.Named(name))
	switch err := client.Probe(ctx); wecom.ClassOf(err) {
	case 0:
		f.ok(check, "WeCom accepts the secret, and trusts this node's address")
	case wecom.RateLimited:
		f.warn(check, "try again in a minute", "%v", err)
	case wecom.Unreachable, wecom.Retry, wecom.Gateway:
		f.fail(check, "let this node reach WeCom, or set proxy in [apps."+name+"]", "%v", err)
	default:
		// Such an error ends with its own cure, where one is known.
		problem, cure, _ := strings.Cut(err.Error(), "; ")
		if wecom.RefusesDirectory(err) {
			f.warn(check, cure, "WeCom accepts the secret, but lets it read no names: %s", problem)
			return
		}
		f.fail(check, cmp.Or(cure, "compare [apps."+name+"] with the app's page in WeCom's admin console"), "%s", problem)
	}
}

func (n *Node) checkSockets(f *findings) {
	if !n.cluster.IsLeader() {
		return
	}
	for _, bot := range n.bots.Status() {
		switch check := "socket:" + bot.Name; {
		case bot.Connected:
			f.ok(check, "the bot is connected")
		case bot.Evicted:
			f.fail(check, "stop the other program that connects as this bot, or change the bot's secret", "another connection has taken the bot's socket")
		default:
			f.fail(check, "check [bots."+bot.Name+"] against the bot's API page in WeCom", "the bot is not connected: %s", cmp.Or(bot.LastError, "still trying"))
		}
	}
}

type proxyChoice func(*http.Request) (*url.URL, error)

func chooseProxy(configured string) proxyChoice {
	if through, err := url.Parse(configured); err == nil && configured != "" {
		return http.ProxyURL(through)
	}
	return http.ProxyFromEnvironment
}

// knock proves that the server behind a URL answers, over trusted TLS if it
// uses any. It asks "OPTIONS *", which reaches no handler and changes nothing.
// Without TLS there is no tunnel, so a proxy answers that itself.
func knock(ctx context.Context, address string, proxy proxyChoice, roots *x509.CertPool) (onlyProxy bool, err error) {
	target, err := url.Parse(address)
	if err != nil {
		return false, errors.New("the URL is malformed") // err would quote it
	}
	transport := &http.Transport{Proxy: proxy, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	request := &http.Request{Method: http.MethodOptions, URL: &url.URL{Scheme: target.Scheme, Host: target.Host, Opaque: "*"}, Header: http.Header{}}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return false, err
	}
	if proxy != nil && target.Scheme == "http" {
		through, _ := proxy(request) // RoundTrip has just had the same answer.
		onlyProxy = through != nil
	}
	return onlyProxy, response.Body.Close()
}
