package people_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/people"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
)

// find takes emails and mobiles mixed, and gives the users or the error.
func (f *fixture) find(node *people.People, contacts ...string) string {
	var mobiles, emails []string
	for _, c := range contacts {
		if strings.ContainsAny(c, "@＠") {
			emails = append(emails, c)
		} else {
			mobiles = append(mobiles, c)
		}
	}
	users, err := node.Contacts.Users(f.t.Context(), ops, mobiles, emails)
	if field, ok := errors.AsType[*card.FieldError](err); ok {
		return "field " + field.Error()
	} else if errors.Is(err, people.ErrUnavailable) {
		return "unavailable"
	} else if err != nil {
		return err.Error()
	}
	return strings.Join(users, " ")
}

func (f *fixture) wantFound(want string, contacts ...string) {
	f.t.Helper()
	if got := f.find(f.People, contacts...); !strings.HasPrefix(got, want) {
		f.t.Errorf("%.100q: got %.200q, want %.200q", contacts[0], got, want)
	}
}

func (f *fixture) wantLookUps(want int) {
	f.t.Helper()
	if got := f.Sim.Count(wecomsim.UserByMobile) + f.Sim.Count(wecomsim.UserByEmail); got != want {
		f.t.Errorf("%d calls, want %d", got, want)
	}
}

// misses counts those of one call.
func (f *fixture) misses(endpoint wecomsim.Endpoint) (n int) {
	for _, call := range f.Sim.Calls(endpoint) {
		switch call.Errcode {
		case 46004:
			n++
		case 45009:
			f.t.Fatal("WeCom has barred the call")
		}
	}
	return n
}

func TestContacts_AnyTypingFindsTheSamePerson(t *testing.T) {
	leading(t, func(f *fixture) {
		for _, typed := range []string{
			"13800138000", "+86 138 0013 8000", "008613800138000", "8613800138000", "138-0013-8000", "１３８００１３８０００", "（＋８６）138\u30000013–8000",
			"\u202d138 0013 8000\u202c", "ann@example.com", " Ann@Example.COM\r\n", "ａｎｎ＠example.com",
		} {
			f.wantFound("Ann", typed)
		}
		f.wantLookUps(2)
		if got := f.find(f.node(), "00852 5123 4567", "138 0013 8000", "ann@example.com", "BOB@example.org"); got != "bob Ann" {
			f.t.Errorf("got %q", got)
		}
		f.wantLookUps(5)
		pass(25 * time.Hour)
		f.wantFound("bob", "bob@example.org")
		f.wantLookUps(6) // known to be a personal one
		logged := slices.Concat(f.logged()...)
		for _, secret := range []string{"13800138000", "51234567", "example"} {
			if bytes.Contains(logged, []byte(secret)) {
				f.t.Errorf("%s is in the log", secret)
			}
		}
	})
}

func TestContacts_GarbageCostsNoCall(t *testing.T) {
	leading(t, func(f *fixture) {
		for _, typed := range []string{"", "ann", "1380013800", "138001380001", "+86 138", "+86138001380001", "13800138000,13800138001", "1.38e10", "\xff"} {
			f.wantFound("field mobiles[1]: is not a mobile number", "13800138000", typed)
		}
		for _, typed := range []string{"@", "ann@", "@all", "ann@example", "a@b@example.com", "Ann <ann@example.com>", "a@example.com;b@example.com"} {
			f.wantFound("field emails[0]: is not an email", "13800138000", typed)
		}
		f.wantFound("field mobiles: has 1001", slices.Repeat([]string{"13800138000"}, 1001)...)
		f.wantLookUps(0)
	})
}

func TestContacts_WaitForTheFormat(t *testing.T) {
	atFormat1(t, func(f *fixture) {
		f.wantFound(store.ErrFormat.Error(), "13800138000")
		f.wantLookUps(0)
	})
}

func TestContacts_MissIsRememberedUntilASync(t *testing.T) {
	leading(t, func(f *fixture) {
		f.Sim.SetLatency(100 * time.Millisecond)
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { f.wantFound("field mobiles[1]: belongs to nobody", "13800138000", "13900000000") })
		}
		wg.Wait()
		pass(2 * time.Hour)
		f.lead()
		f.wantFound("field mobiles[1]: belongs to nobody", "+85251234567", "139 0000 0000", "ann@example.com")
		f.wantLookUps(2)
		f.Sim.EditUser("cy", func(u *wecomsim.User) { u.Mobile = "13900000000" })
		f.must(f.sync())
		f.wantFound("cy", "13900000000")
	})
}

func TestContacts_CarelessScriptsNeverCauseTheLockOut(t *testing.T) {
	leading(t, func(f *fixture) {
		f.wantFound("Ann", "13800138000", "ann@example.com")
		pass(48 * time.Hour)
		f.Sim.SetLatency(100 * time.Millisecond)
		// Nodes die at any step, and answers are lost.
		f.beforeCommit(func(n int) error {
			if n%7 == 0 {
				return errors.New("the node died")
			}
			return nil
		})
		f.Sim.FailNext(wecomsim.UserByMobile, slices.Repeat([]wecomsim.Fault{{}, {LoseResponse: true}}, 5)...)
		var wg sync.WaitGroup
		for script := range 12 {
			node := f.node()
			wg.Go(func() {
				for i := range 10 {
					f.find(node, fmt.Sprintf("139%04d%04d", script, i), fmt.Sprintf("137%04d%04d", script, i))
					f.find(node, fmt.Sprintf("x%d.%d@example.com", script, i))
				}
			})
		}
		wg.Wait()
		f.beforeCommit(nil)
		pass(time.Minute)
		for _, endpoint := range []wecomsim.Endpoint{wecomsim.UserByMobile, wecomsim.UserByEmail} {
			if n := f.misses(endpoint); n < 10 || n > 20 {
				f.t.Errorf("%s missed %d times", endpoint, n)
			}
		}
		f.wantFound("Ann", "13800138000", "ann@example.com")
		f.wantFound("field mobiles[1]: cannot be looked up for 24h5", "13800138000", "+85251234567")
		pass(25 * time.Hour)
		f.wantFound("bob", "+85251234567")
	})
}

func TestContacts_OutageIsNotAMiss(t *testing.T) {
	leading(t, func(f *fixture) {
		f.wantFound("Ann", "13800138000")
		pass(48 * time.Hour)
		for _, fault := range []wecomsim.Fault{{Status: 502}, {Errcode: -1}, {Errcode: 48002}} {
			f.Sim.SetFaultHook(func(wecomsim.Call) wecomsim.Fault { return fault })
			for range 25 {
				f.wantFound("unavailable", "+85251234567")
				f.wantFound("Ann", "13800138000")
			}
		}
		f.Sim.SetFaultHook(nil)
		f.wantFound("bob", "+85251234567")

		// An answer of over a month ago is no longer used, and goes with the next to be stored.
		old := store.Contact{Digest: []byte("old"), User: "cy"}
		presstest.Do(f.Rig, store.SettleMisses{App: presstest.App, Contacts: []store.Contact{old}})
		f.stop()
		pass(store.ContactsKept)
		f.Sim.FailNext(wecomsim.UserByMobile, wecomsim.Fault{Errcode: -1})
		f.wantFound("unavailable", "13800138000")
		f.look(func(_ *store.Tx, d store.Directory) {
			if _, kept := d.Contact(old.Digest); kept {
				f.t.Error("it is still stored")
			}
		})
	})
}

func TestContacts_ThousandOfEach(t *testing.T) {
	leading(t, func(f *fixture) {
		users, departments := wecomsim.Organisation(2000, 10)
		f.Sim.PutDepartments(departments...)
		f.Sim.AddUsers(users...)
		f.Sim.SetLatency(200 * time.Millisecond)
		var contacts []string
		for i, user := range users {
			contacts = append(contacts, []string{user.Mobile, user.Email}[i/1000])
		}
		f.logged()
		began := time.Now()
		for range 2 {
			f.wantFound(strings.Join(wecomsim.IDs(users), " "), contacts...)
		}
		f.wantLookUps(2000)
		if took, commands := time.Since(began), len(f.logged()); took > 70*time.Second || commands > 50 {
			f.t.Errorf("it took %v of WeCom's time, and %d commands", took, commands)
		}
	})
}
