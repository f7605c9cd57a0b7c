package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dibs/internal/api"
	"dibs/internal/view"
)

const (
	stdinName     = "-"
	byteOrderMark = "\ufeff"
)

// checkFlags refuses text in another encoding, which would reach the phone as
// rubbish, and an empty value: that is usually a script's unset variable, and
// --need "" must not pass for one approval.
func checkFlags(cmd *cobra.Command, mayBeEmpty ...string) (err error) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		switch {
		case !flag.Changed:
		case !utf8.ValidString(strings.Join(values, "")):
			err = usageErrorf("--%s is not UTF-8; set the terminal, or save the script, as UTF-8", flag.Name)
		case slices.Contains(values, "") && !slices.Contains(mayBeEmpty, flag.Name):
			err = usageErrorf("--%s is empty; give it a value or leave it out", flag.Name)
		}
	})
	return err
}

// durationFlag reads what the API does, such as 7d.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string { return time.Duration(*d).String() }

func (d *durationFlag) Set(text string) error {
	parsed, err := view.Duration(text).Parse()
	if err == nil && parsed == 0 {
		return errors.New("must be above zero")
	}
	*d = durationFlag(parsed)
	return err
}

func declareKey(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "key", "", "an idempotency `KEY`: for 24 hours, the same command with it acts only once")
}

// orderFlags say who gives an order, and why.
type orderFlags struct {
	view.Order
	key string
}

func (f *orderFlags) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Actor, "actor", "", "the `USER` on whose behalf this is done, for the record")
	cmd.Flags().StringVar(&f.Reason, "reason", "", "the `TEXT` that says why, for the record")
	declareKey(cmd, &f.key)
}

// audienceFlags say who a card goes to.
type audienceFlags struct {
	view.Audience
	users []string
	file  string
}

func (f *audienceFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.users, "to", nil, "WeCom `USERS`, by id, separated by commas")
	flags.StringVar(&f.file, "to-file", "", "read user ids from `FILE`, one a line, or from standard input if -")
	flags.Int64SliceVar(&f.Departments, "departments", nil, "department `IDS`, separated by commas")
	flags.Int64SliceVar(&f.Tags, "tags", nil, "tag `IDS`, separated by commas")
	flags.Lookup("departments").DefValue, flags.Lookup("tags").DefValue = "", "" // or help says "default []"
	flags.BoolVar(&f.Everyone, "everyone", false, "everyone who can see the app")
	flags.StringVar(&f.Chat, "chat", "", "the `ID` of a bot's group chat; mention the bot there to learn it")
	flags.StringVar(&f.Rota, "rota", "", "whoever is on call on the rota of this `NAME`")
	flags.StringSliceVar(&f.Mobiles, "mobiles", nil, "people by their mobile `NUMBERS`, separated by commas")
	flags.StringSliceVar(&f.Emails, "emails", nil, "people by their email `ADDRESSES`, separated by commas")
	flags.IntVar(&f.Manager, "manager", 0, "the requester's leader, `N` levels up")
}

func (f *audienceFlags) audience(e *env) (view.Audience, error) {
	to := f.Audience
	if to.Users = splitUsers(strings.Join(f.users, ",")); f.users != nil && to.Users == nil {
		return to, usageErrorf("--to names nobody")
	}
	if f.file == "" {
		return to, nil
	}
	listed, err := e.readUsers(f.file)
	to.Users = append(to.Users, listed...)
	return to, err
}

// splitUsers takes the commas of a Chinese keyboard too.
func splitUsers(list string) (users []string) {
	for user := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune(",，、\n", r) }) {
		if user = strings.TrimSpace(user); user != "" {
			users = append(users, user)
		}
	}
	return users
}

var (
	columnHeading = regexp.MustCompile(`(?i)^(users?|(user_?)?ids?|accounts?|.*(账号|帐号|工号|姓名|成员|用户)(id)?)$`)
	// What a spreadsheet makes of a long id of digits.
	roundedNumber = regexp.MustCompile(`^\d(\.\d+)?E\+\d+$`)
)

// readUsers reads one id a line, as a spreadsheet saves one column. It refuses
// a second column, a heading and a rounded number, which would otherwise be
// taken for ids.
func (e *env) readUsers(path string) (users []string, err error) {
	text, err := e.readText(path)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		user := strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`",;`, r) })
		if users == nil && columnHeading.MatchString(user) {
			return nil, fmt.Errorf("%s, line %d: %.40q is a heading; remove it", fileName(path), i+1, user)
		}
		if roundedNumber.MatchString(user) {
			return nil, fmt.Errorf("%s, line %d: %.40q is a number that a spreadsheet has rounded; format the column as text, and enter the id again", fileName(path), i+1, user)
		}
		if strings.ContainsAny(user, ",，、;|=`\t ") {
			return nil, fmt.Errorf("%s, line %d: %.40q is more than a user id; put one id on each line", fileName(path), i+1, user)
		}
		if user != "" {
			users = append(users, user)
		}
	}
	if users == nil {
		return nil, fmt.Errorf("%s names nobody; put one user id on each line", fileName(path))
	}
	return users, nil
}

// readObject reads a file that holds one JSON object, which is the body of some route.
func (e *env) readObject(path, bodyOf string) (fields map[string]json.RawMessage, err error) {
	text, err := e.readText(path)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(text), &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s, line %d, is not JSON: %w", fileName(path), 1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), err)
	}
	if err != nil || fields == nil {
		return nil, fmt.Errorf("%s must hold one JSON object, the body of %s", fileName(path), bodyOf)
	}
	return fields, nil
}

// readText refuses other encodings than UTF-8; a NUL gives away UTF-16.
func (e *env) readText(path string) (string, error) {
	in := e.stdin
	if path != stdinName {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, api.MaxBody+1))
	if err != nil {
		return "", err
	}
	if len(data) > api.MaxBody {
		return "", fmt.Errorf("%s is over the limit of %d MiB for a request", fileName(path), api.MaxBody>>20)
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", fileName(path))
	}
	return strings.TrimPrefix(string(data), byteOrderMark), nil
}

func fileName(path string) string {
	if path == stdinName {
		return "standard input"
	}
	return path
}
