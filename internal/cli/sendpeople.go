package cli

import (
	"strconv"
	"strings"

	"dibs/internal/view"
)

// peopleHelp describes what parsePeople reads.
const peopleHelp = `PEOPLE are separated by commas. Each is a user id, or one of department:ID,
tag:ID, rota:NAME, mobile:NUMBER, email:ADDRESS and manager:LEVEL.

A step is NAME=PEOPLE, which may be followed by ;need=N, ;fallback=PEOPLE,
;expires-in=DURATION and ;escalate=AFTER[=PEOPLE].`

func parsePeople(flag, list string) (to view.Audience, err error) {
	for _, item := range splitUsers(list) {
		kind, value, prefixed := strings.Cut(item, ":")
		number, notNumber := strconv.ParseInt(value, 10, 64)
		switch {
		case !prefixed:
			to.Users = append(to.Users, item)
		case kind == "rota" && to.Rota != "":
			return to, usageErrorf("--%s names two rotas, and can hold only one", flag)
		case kind == "rota" && value != "":
			to.Rota = value
		case kind == "mobile":
			to.Mobiles = append(to.Mobiles, value)
		case kind == "email":
			to.Emails = append(to.Emails, value)
		case kind == "department" && notNumber == nil:
			to.Departments = append(to.Departments, number)
		case kind == "tag" && notNumber == nil:
			to.Tags = append(to.Tags, number)
		case kind == "manager" && notNumber == nil && number > 0:
			to.Manager = int(number)
		default:
			return to, usageErrorf("--%s has %q, which is not a user id, nor a form such as department:7; see dibs send --help", flag, item)
		}
	}
	if len(splitUsers(list)) == 0 {
		return to, usageErrorf("--%s names nobody", flag)
	}
	return to, nil
}

func parseEscalation(flag, text string) (e view.Escalation, err error) {
	after, people, named := strings.Cut(text, "=")
	if e.After = view.Duration(after); named {
		e.To, err = parsePeople(flag, people)
	}
	return e, err
}

func parseStep(text string) (step view.NewStep, err error) {
	parts := strings.Split(strings.ReplaceAll(text, "；", ";"), ";")
	name, people, named := strings.Cut(parts[0], "=")
	if !named {
		name, people = "", name
	}
	step.Name = strings.TrimSpace(name)
	step.To, err = parsePeople("step", people)
	for _, option := range parts[1:] {
		if err != nil {
			break
		}
		switch key, value, _ := strings.Cut(strings.TrimSpace(option), "="); key {
		case "need":
			step.Need = view.Need(value)
		case "fallback":
			step.Fallback, err = parsePeople("step", value)
		case "expires-in":
			step.ExpiresIn = view.Duration(value)
		case "escalate":
			var escalation view.Escalation
			escalation, err = parseEscalation("step", value)
			step.Escalate = append(step.Escalate, escalation)
		default:
			err = usageErrorf("--step has %q; a step's options are need, fallback, expires-in and escalate", option)
		}
	}
	return step, err
}

// parseEach parses the values of a flag that may be repeated.
func parseEach[T any](values []string, parse func(string) (T, error)) (all []T, err error) {
	for _, value := range values {
		parsed, err := parse(value)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed)
	}
	return all, nil
}
