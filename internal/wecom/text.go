package wecom

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// clean removes what XML forbids and what JSON could carry only as a \uXXXX
// escape, which WeCom refuses with error 40033.
func clean(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\u2028', r == '\u2029':
			return '\n'
		case r == '\t':
			return ' '
		case unicode.IsControl(r), r == '\ufeff', r == '\ufffe', r == '\uffff':
			return -1
		}
		return r
	}, s)
}

// cut cleans s and shortens it to limit characters, the last an ellipsis.
func cut(s string, limit int) string {
	if s == "" {
		return ""
	}
	// A required text must not vanish, or WeCom would refuse the whole card.
	s = cmp.Or(clean(s), "\ufffd")
	if len(s) <= limit || utf8.RuneCountInString(s) <= limit {
		return s
	}
	// Whole graphemes only: half of a flag or a family is another picture.
	end, state := 0, -1
	for room := limit - 1; ; {
		var grapheme string
		grapheme, _, _, state = uniseg.FirstGraphemeClusterInString(s[end:], state)
		if room -= utf8.RuneCountInString(grapheme); room < 0 {
			return strings.TrimRight(s[:end], " \n") + "…"
		}
		end += len(grapheme)
	}
}

// cutMiddle is cut for options, which often differ only at their ends.
func cutMiddle(s string, limit int) string {
	tail := clean(s)
	if utf8.RuneCountInString(tail) <= limit {
		return cut(s, limit)
	}
	for state := -1; utf8.RuneCountInString(tail) > limit/2; {
		_, tail, _, state = uniseg.FirstGraphemeClusterInString(tail, state)
	}
	return cut(s, limit-utf8.RuneCountInString(tail)) + tail
}
