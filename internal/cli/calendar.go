package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/rota"
	"dibs/internal/view"
)

func newCalendarCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{Use: "calendar", Short: "Import and show the holidays and make-up working days (调休) that rotas follow"}
	cmd.AddCommand(newCalendarImportCommand(e), &cobra.Command{
		Use: "show [YEAR]", Short: "List a year's days, or this year's", Args: cobra.MaximumNArgs(1), RunE: e.withClient(e.showCalendar),
	})
	return cmd
}

func newCalendarImportCommand(e *env) *cobra.Command {
	var given int
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Replace a year with a holiday-cn file",
		Long: `Replace a year with a file of the holiday-cn project, as it is published, or with
one of your own in that form. FILE may be - for standard input.

  {"year": 2027, "days": [{"name": "元旦", "date": "2027-01-01", "isOffDay": true}]}`,
		Args: cobra.ExactArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			file, err := e.readObject(args[0], "PUT /v1/calendar/YEAR")
			if err != nil {
				return err
			}
			if given == 0 {
				if given = yearOf(file); given == 0 {
					return fmt.Errorf("%s does not say which year it is for; give --year", fileName(args[0]))
				}
			}
			var year view.Year
			if err := c.do(ctx, request{method: http.MethodPut, path: "/v1/calendar/" + strconv.Itoa(given), body: file}, &year); err != nil {
				return err
			}
			defer e.warn(year.Warnings)
			return e.print(year, func(w io.Writer) { fmt.Fprintln(w, summaryOf(year)) })
		}),
	}
	cmd.Flags().IntVar(&given, "year", 0, "the `YEAR` that the file is for (default its own year)")
	return cmd
}

// yearOf is the year that a file states, or else that of its first day outside a December.
func yearOf(file map[string]json.RawMessage) (year int) {
	var days []view.Day
	if json.Unmarshal(file["year"], &year) == nil || json.Unmarshal(file["days"], &days) != nil {
		return year
	}
	for _, day := range days {
		if date, ok := rota.ParseDate(day.Date); ok && date.Month() != time.December {
			return date.Year()
		}
	}
	return 0
}

func summaryOf(year view.Year) string {
	off := 0
	for _, day := range year.Days {
		if day.IsOffDay {
			off++
		}
	}
	return fmt.Sprintf("%d has %d days off and %d make-up working days.", year.Year, off, len(year.Days)-off)
}

func (e *env) showCalendar(ctx context.Context, c *client, args []string) error {
	args = append(args, strconv.Itoa(time.Now().In(c.zone).Year()))
	var year view.Year
	if err := c.get(ctx, "/v1/calendar/"+url.PathEscape(args[0]), &year); err != nil {
		return err
	}
	defer e.warn(year.Warnings)
	return e.print(year, func(w io.Writer) {
		for _, day := range year.Days {
			fmt.Fprintf(w, "%s\t%s\t%s\n", day.Date, map[bool]string{true: "off", false: "work"}[day.IsOffDay], plain(day.Name))
		}
		fmt.Fprintln(w, summaryOf(year))
	})
}
