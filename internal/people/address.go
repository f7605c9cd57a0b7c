package people

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	mainlandMobile = regexp.MustCompile(`^(?:\+86|0086|86)?(1[0-9]{10})$`)
	foreignMobile  = regexp.MustCompile(`^(?:\+|00)([1-9][0-9]{6,14})$`)
	mailbox        = regexp.MustCompile(`^[\pL\pN._%+'=&#-]{1,64}@(?:[\pL\pN-]{1,63}\.){1,8}\pL[\pL\pN-]{1,62}$`)
)

// cleanMobile returns a number as WeCom has it: a mainland one without its country code.
func cleanMobile(typed string) (mobile string, ok bool) {
	mobile = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Pd, r) || strings.ContainsRune(".()", r) {
			return -1
		}
		return r
	}, narrow(typed))
	if m := mainlandMobile.FindStringSubmatch(mobile); m != nil {
		return m[1], true
	}
	if m := foreignMobile.FindStringSubmatch(mobile); m != nil && !strings.HasPrefix(m[1], "86") {
		return "+" + m[1], true
	}
	return "", false
}

func cleanEmail(typed string) (email string, ok bool) {
	email = strings.ToLower(narrow(typed))
	return email, mailbox.MatchString(email)
}

// narrow turns full-width characters into ASCII, and drops spaces and the
// invisible marks that come with a number copied from a phone.
func narrow(typed string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= '！' && r <= '～':
			return r - '！' + '!'
		case unicode.IsSpace(r), unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, typed)
}
