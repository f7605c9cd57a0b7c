package cli

import (
	"encoding/csv"
	"io"
	"regexp"

	"dibs/internal/view"
)

// writeCSV writes for Excel, which without a byte-order mark reads Chinese in
// the system's own encoding.
func writeCSV[T any](w io.Writer, columns []column[T], items source[T]) error {
	out := csv.NewWriter(w)
	out.UseCRLF = true
	begun := false
	return items(func(page []T) error {
		// Not before the first page, so that a refused listing writes nothing.
		if !begun {
			begun = true
			if _, err := io.WriteString(w, byteOrderMark); err != nil {
				return err
			}
			_ = out.Write(view.Map(columns, func(c column[T]) string { return cell(c.name) })) // Error reports it
		}
		for _, item := range page {
			_ = out.Write(view.Map(columns, func(c column[T]) string { return cell(c.text(item)) }))
		}
		out.Flush()
		return out.Error()
	})
}

var (
	// formula includes the full-width signs, which East Asian editions accept.
	formula = regexp.MustCompile(`^[\s\p{Z}]*[-=+@＝＋－＠]`)
	// converted is what Excel would take for a number, a date, a time or a truth value.
	converted = regexp.MustCompile(`(?i)^\s*(` +
		`[($¥￥]?[.,]?\d[-+\d.,/: e%)年月日]*([ap]m?)?|true|false|` +
		`(\d+[-/ ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d+|` +
		`\d+[-/ ]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\s*$`)
	// intact is what survives that: a whole number too short to be shown as
	// 1.2E+11, a short fraction that does not end in 0, and a time as this program writes it.
	intact = regexp.MustCompile(`^(0|[1-9]\d{0,10}|(0|[1-9]\d{0,6})\.\d{0,2}[1-9]|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)$`)
)

// cell keeps text as it is in a spreadsheet; quotes alone do not. An apostrophe
// disarms a formula, and a tab, which does not show, keeps 00123 from becoming 123.
func cell(text string) string {
	switch {
	case formula.MatchString(text):
		return "'" + text
	case converted.MatchString(text) && !intact.MatchString(text):
		return text + "\t"
	}
	return text
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
