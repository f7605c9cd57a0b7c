package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

// format is how a listing is written.
type format string

const (
	asTable format = "table"
	asLines format = "jsonl"
	asCSV   format = "csv"
)

// column is one column of a table or of a CSV file.
type column[T any] struct {
	name string
	text func(T) string
}

// layout is the columns of one kind of item. CSV has room for more of them;
// without any of its own, it takes the table's.
type layout[T any] struct{ table, csv []column[T] }

// outputFlags say how and where a listing is written.
type outputFlags struct {
	format, usual format
	path          string
}

func (f *outputFlags) declare(cmd *cobra.Command, usual format) {
	f.usual = usual
	cmd.Flags().StringVar((*string)(&f.format), "format", "",
		fmt.Sprintf("`FORMAT`: table, jsonl (JSON Lines, as with --json) or csv (for Excel) (default %s)", usual))
	cmd.Flags().StringVarP(&f.path, "out", "o", "", "write to `FILE`; a name that ends in .csv or .jsonl sets the format")
}

func (f *outputFlags) choose(json bool) (format, error) {
	ending := format(strings.ToLower(strings.TrimPrefix(filepath.Ext(f.path), ".")))
	switch {
	case f.format != "" && f.format != asTable && f.format != asLines && f.format != asCSV:
		return "", usageErrorf("--format must be table, jsonl or csv")
	case json && f.format != "" && f.format != asLines:
		return "", usageErrorf("--json and --format %s ask for different things; give one", f.format)
	case json:
		return asLines, nil
	case f.format != "":
		return f.format, nil
	case ending == asCSV || ending == asLines:
		return ending, nil
	}
	return f.usual, nil
}

// source hands a listing's items to take, a page at a time.
type source[T any] func(take func([]T) error) error

// pages is the source of an API listing, up to limit items unless that is 0.
func pages[T any](ctx context.Context, e *env, c *client, path string, query url.Values, limit int) source[T] {
	return func(take func([]T) error) error {
		if limit < 0 {
			return usageErrorf("--limit cannot be negative")
		}
		more, err := eachPage(ctx, c, path, query, limit, take)
		if more {
			fmt.Fprintf(e.stderr, "Stopped after %d; --limit 0 lists all.\n", limit)
		}
		return err
	}
}

// writeListing streams items, so that an export of any size needs little memory.
func writeListing[T any](e *env, flags *outputFlags, l layout[T], items source[T]) error {
	as, err := flags.choose(e.json)
	if err != nil {
		return err
	}
	if l.csv == nil {
		l.csv = l.table
	}
	write := func(w io.Writer) error {
		switch as {
		case asCSV:
			return writeCSV(w, l.csv, items)
		case asLines:
			return items(func(page []T) error { return writeLines(w, page) })
		default:
			return writeTable(w, l.table, items)
		}
	}
	if flags.path == "" || flags.path == stdinName {
		return write(e.stdout)
	}
	return replaceFile(flags.path, write)
}

func writeLines[T any](w io.Writer, items []T) error {
	out := bufio.NewWriter(w)
	for _, item := range items {
		line, err := encodeJSON(item)
		if err != nil {
			return err
		}
		_, _ = out.Write(line) // Flush reports it
	}
	return out.Flush()
}

// writeTable aligns each page by itself.
func writeTable[T any](w io.Writer, columns []column[T], items source[T]) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(view.Map(columns, func(c column[T]) string { return strings.ToUpper(plain(c.name)) }), "\t"))
	return items(func(page []T) error {
		for _, item := range page {
			fmt.Fprintln(table, strings.Join(view.Map(columns, func(c column[T]) string { return plain(c.text(item)) }), "\t"))
		}
		return table.Flush()
	})
}

// replaceFile leaves path as it was unless write succeeds, since half an export
// would pass for a whole one. A device or a pipe is written in place.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
