package config

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// shape is what a string must look like.
type shape struct {
	expected string
	matches  func(string) bool
	isURL    bool
	isFree   bool // any text, which may mean a $ as it stands
}

func pattern(expr, expected string) shape {
	return shape{expected: expected, matches: regexp.MustCompile(`^(?:` + expr + `)$`).MatchString}
}

// sized bounds the length in bytes. A pattern that counts to hundreds takes
// milliseconds to compile.
func (want shape) sized(least, most int) shape {
	matches := want.matches
	want.matches = func(s string) bool { return len(s) >= least && len(s) <= most && matches(s) }
	return want
}

// invisibleIn describes the first character of s that cannot be seen, if any.
// Such come along with values that are copied from a web page or a chat.
func invisibleIn(s string) string {
	for i, r := range []rune(s) {
		if r == ' ' || !unicode.IsPrint(r) {
			return fmt.Sprintf("the invisible %+q as character %d", r, i+1)
		}
	}
	return ""
}

// variable finds ${NAME} and ${NAME:-default}, which other programs' files expand.
var variable = regexp.MustCompile(`\$\{[A-Za-z_][^{}]*\}`)

const (
	noVariables    = "variables are not expanded in this file"
	encodePassword = "percent-encode the signs in a user name or password, such as # as %23, / as %2F, ? as %3F and % as %25"
)

func oneOf(choices ...string) shape {
	return shape{
		expected: `one of "` + strings.Join(choices, `", "`) + `"`,
		matches:  func(s string) bool { return slices.Contains(choices, s) },
	}
}

func anyText(expected string) shape {
	return shape{expected: expected, matches: func(string) bool { return true }, isFree: true}
}

func urlWith(schemes ...string) shape {
	return shape{
		expected: "a URL that starts with " + strings.Join(schemes, ":// or ") + "://",
		isURL:    true,
		matches: func(s string) bool {
			u, err := url.Parse(s)
			// An @ in the fragment follows a password that a # has cut short. Its
			// first part would be taken for a port, and show in errors.
			return err == nil && u.Hostname() != "" && slices.Contains(schemes, u.Scheme) && invisibleIn(s) == "" &&
				!strings.Contains(u.Fragment, "@")
		},
	}
}

func httpURL() shape { return urlWith("http", "https") }

// siteURL is where a whole site is, so that paths can be added to it.
func siteURL() shape {
	want := httpURL()
	isURL := want.matches
	want.expected += " and has no path, such as https://dibs.example.com"
	want.matches = func(s string) bool {
		u, _ := url.Parse(s)
		return isURL(s) && strings.TrimRight(s, "/") == u.Scheme+"://"+u.Host
	}
	return want
}

// proxyURL has no use for a path or a query, so an @ in one of those too follows
// a password that was cut short.
func proxyURL() shape {
	want := urlWith("http", "https", "socks5")
	isURL := want.matches
	want.matches = func(s string) bool {
		u, _ := url.Parse(s)
		return isURL(s) && !strings.Contains(u.Path+u.RawQuery, "@")
	}
	return want
}

// hostPort is an address to listen on, or with dialable one to connect to.
func hostPort(dialable bool) shape {
	expected := `HOST:PORT, such as "10.0.0.1:8472"`
	if dialable {
		expected += ", by which the other nodes reach it"
	}
	return shape{expected: expected, matches: func(s string) bool {
		host, port, err := net.SplitHostPort(s)
		if err != nil {
			return false
		}
		n, err := strconv.ParseUint(port, 10, 16)
		return err == nil && n > 0 && (!dialable || !isWildcard(host))
	}}
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
