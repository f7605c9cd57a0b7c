package people_test

import (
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
	"dibs/internal/wecom"
	"dibs/internal/wecomsim"
	"dibs/store"
)

const everybody = "Ann[7 6] bob[7] cy[8] lisi[1] wangwu[1] zhangsan[1]"

func TestDirectories_ReadAtTheRaiseAndThenOnTime(t *testing.T) {
	atFormat1(t, func(f *fixture) {
		f.lead()
		f.must(f.OnAppEvent(f.t.Context(), ops, wecom.AppEvent{Kind: wecom.Subscribed}))
		pass(3 * time.Hour)
		if err := f.sync(); !errors.Is(err, store.ErrFormat) || len(f.Sim.Calls())+len(f.logged()) > 0 {
			f.t.Errorf("at format 1: %v, after the calls %v", err, f.Sim.Calls())
		}
		presstest.Do(f.Rig, store.RaiseFormat{To: 2})
		pass(time.Second)
		f.wantStored(everybody)

		f.Sim.AddUsers(wecomsim.User{ID: "di", Status: wecomsim.NotActivated})
		f.lead()
		pass(59 * time.Minute)
		f.wantStored(everybody)
		f.logged()
		pass(time.Minute)
		f.wantStored("Ann[7 6] bob[7] cy[8] -di[1] lisi[1] wangwu[1] zhangsan[1]")
		if s, commands := f.status(), len(f.logged()); commands != 1 || s.People != 6 || s.Departments != 4 || len(s.Oddities) > 0 {
			f.t.Errorf("%d commands for one newcomer: %+v", commands, s)
		}
	})
}

func TestDirectories_CoverThoseGrantedSinglyOrByTag(t *testing.T) {
	atFormat1(t, func(f *fixture) {
		f.Sim.PutTags(wecomsim.Tag{ID: 3, Name: "值班", Departments: []int{8}})
		f.Sim.EditUser("wangwu", func(u *wecomsim.User) { u.Tags = []int{3} })
		f.SimApp.SetRange(wecomsim.Range{Users: []string{"LISI", "ghost"}, Tags: []int{3, 404}})
		presstest.Do(f.Rig, store.RaiseFormat{To: 2})
		f.lead()
		f.wantStored("cy[8] lisi[] wangwu[]")
		f.look(func(_ *store.Tx, d store.Directory) {
			if got := fmt.Sprint(slices.Collect(d.Tags())); got != "[{3 值班 [wangwu] [8]}]" {
				f.t.Errorf("the tags are %s", got)
			}
		})
	})
}

func TestDirectories_LearnTagsOutsideTheRange(t *testing.T) {
	leading(t, func(f *fixture) {
		wantTags := func(want string) {
			f.t.Helper()
			f.look(func(_ *store.Tx, d store.Directory) {
				if got := fmt.Sprint(slices.Collect(d.Tags())); got != want {
					f.t.Errorf("the tags are %s, want %s", got, want)
				}
			})
		}
		f.SimApp.SetRange(wecomsim.Range{Departments: []int{7}})
		f.must(f.sync())
		f.Sim.PutTags(wecomsim.Tag{ID: 3, Name: "值班", Departments: []int{6, 8}})
		f.node().Directories.LearnTags(f.t.Context(), ops, []int64{3, 404})
		f.node().Directories.LearnTags(f.t.Context(), ops, []int64{3})
		wantTags("[{3 值班 [] [8]}]")
		if calls := f.Sim.Count(wecomsim.GetTag); calls != 2 {
			f.t.Errorf("%d calls for two tags", calls)
		}
		f.Sim.EditUser("bob", func(u *wecomsim.User) { u.Tags = []int{3} })
		f.must(f.sync())
		wantTags("[{3 值班 [bob] [8]}]")
		f.Sim.RemoveTag(3)
		f.must(f.sync())
		wantTags("[]")
	})
}

func TestDirectories_HiddenParentAndThenARefusal(t *testing.T) {
	atFormat1(t, func(f *fixture) {
		f.SimApp.SetRange(wecomsim.Range{Departments: []int{7}})
		presstest.Do(f.Rig, store.RaiseFormat{To: 2})
		f.lead()
		f.wantStored("Ann[7] bob[7] cy[8]")
		if s := f.status(); len(s.Oddities) != 1 || !strings.Contains(s.Oddities[0].Cause, "parent of department 7 is hidden") {
			f.t.Errorf("%+v", s)
		}
		f.Sim.SetDirectoryFault(wecomsim.DirectoryFault{Errcode: 48009})
		f.wantError(f.sync(), "48009")
		before := f.Sim.Count(wecomsim.GetAgent)
		pass(24 * time.Hour)
		f.wantStored("Ann[7] bob[7] cy[8]")
		if tries := f.Sim.Count(wecomsim.GetAgent) - before; tries < 90 || tries > 110 {
			f.t.Errorf("%d tries in a day", tries)
		}
		f.Sim.SetDirectoryFault(wecomsim.DirectoryFault{})
		pass(15 * time.Minute)
		if s := f.status(); s.Failure != nil || time.Since(s.ReadAt) > 15*time.Minute {
			f.t.Errorf("once it is mended: %+v", s)
		}
	})
}

func TestDirectories_AFailureAtAnyCallChangesNothing(t *testing.T) {
	leading(t, func(f *fixture) {
		f.Sim.EditUser("wangwu", func(u *wecomsim.User) { u.Tags = []int{3} })
		f.SimApp.SetRange(wecomsim.Range{Users: []string{"lisi"}, Departments: []int{6}, Tags: []int{3}})
		f.must(f.sync())
		good := f.stored()
		for _, errcode := range []int{48009, 60011, 45009, -1} {
			f.Sim.EditUser("bob", func(u *wecomsim.User) { u.Status = wecomsim.Disabled })
			after := 0
			for ; ; after++ {
				f.Sim.SetDirectoryFault(wecomsim.DirectoryFault{Errcode: errcode, After: after})
				if f.sync() == nil {
					break
				}
				f.wantStored(good)
			}
			if f.wantStored(strings.Replace(good, "bob", "-bob", 1)); after < 8 {
				f.t.Errorf("error %d after %d calls passed for a whole reading", errcode, after)
			}
			f.Sim.SetDirectoryFault(wecomsim.DirectoryFault{})
			f.Sim.EditUser("bob", func(u *wecomsim.User) { u.Status = wecomsim.Active })
			f.must(f.sync())
		}
	})
}

func TestDirectories_EmptyListsChangeNothing(t *testing.T) {
	leading(t, func(f *fixture) {
		f.Sim.EditUser("wangwu", func(u *wecomsim.User) { u.Tags = []int{3} })
		for _, granted := range []wecomsim.Range{
			{Departments: []int{1}},
			{Departments: []int{7}, Users: []string{"lisi"}},
			{Tags: []int{3}, Users: []string{"lisi"}},
		} {
			f.SimApp.SetRange(granted)
			f.Sim.SetDirectoryFault(wecomsim.DirectoryFault{})
			f.must(f.sync())
			good := f.stored()
			f.Sim.SetDirectoryFault(wecomsim.DirectoryFault{Empty: true})
			f.wantError(f.sync(), "WeCom")
			f.wantStored(good)
		}
		good := f.stored()
		f.SimApp.SetRange(wecomsim.Range{})
		f.wantError(f.sync(), "came back empty")
		f.wantStored(good)
	})
}

func TestDirectories_CycleIsCutAtTheTop(t *testing.T) {
	leading(t, func(f *fixture) {
		f.Sim.SetDirectoryFault(wecomsim.DirectoryFault{Cycle: true})
		f.must(f.sync())
		f.wantStored(everybody)
		f.look(func(_ *store.Tx, d store.Directory) {
			var parents []int64
			for department := range d.Departments() {
				parents = append(parents, department.Parent)
			}
			if !slices.Equal(parents, []int64{0, 1, 6, 7}) {
				f.t.Errorf("the parents are %v", parents)
			}
		})
		if s := f.status(); len(s.Oddities) != 1 || !strings.Contains(s.Oddities[0].Cause, "department 1 as lying below itself") {
			f.t.Errorf("%+v", s)
		}
	})
}

func TestDirectories_SomeoneWhoMovesDuringAReadingIsNotGone(t *testing.T) {
	leading(t, func(f *fixture) {
		f.Sim.SetFaultHook(func(call wecomsim.Call) wecomsim.Fault {
			if call.Endpoint == wecomsim.ListUsers {
				f.Sim.EditUser("cy", func(u *wecomsim.User) { u.Departments = []int{9} })
			}
			return wecomsim.Fault{}
		})
		f.must(f.sync())
		f.wantStored(strings.Replace(everybody, "cy[8]", "cy[]", 1))
	})
}

func TestDirectories_DepartedStayForATime(t *testing.T) {
	leading(t, func(f *fixture) {
		f.reload(func(a *people.App) { a.Every = 45 * 24 * time.Hour })
		f.Sim.RemoveUser("Ann")
		f.Sim.RemoveUser("cy")
		f.Sim.RemoveDepartment(8)
		f.must(f.sync())
		pass(people.DepartedKept - time.Hour)
		f.wantStored("-Ann[7 6] bob[7] -cy[8] lisi[1] wangwu[1] zhangsan[1]")
		if name, s := f.Names.For(presstest.App, "").Name("ann"), f.status(); name != "安" || s.People != 4 || s.Departments != 3 {
			f.t.Errorf("ann is %q in %+v", name, s)
		}
		f.Sim.AddUsers(wecomsim.User{ID: "cy"})
		pass(2 * time.Hour)
		f.wantStored("bob[7] cy[1] lisi[1] wangwu[1] zhangsan[1]")
	})
}

func TestDirectories_SyncWaitsForAReadingThatBeganAfterIt(t *testing.T) {
	leading(t, func(f *fixture) {
		f.Sim.SetLatency(2 * time.Second)
		var wg sync.WaitGroup
		wg.Go(func() { _ = f.sync() })
		pass(5500 * time.Millisecond) // WeCom has given the members
		if done, total, reading := f.Directories.Progress(ops); !reading || done != 0 || total != 4 {
			f.t.Errorf("%d of %d; under way: %v", done, total, reading)
		}
		f.Sim.AddUsers(wecomsim.User{ID: "zz"})
		follower := f.node()
		wg.Go(func() {
			if err := follower.Directories.Sync(f.t.Context(), ops); err != nil {
				f.t.Error(err)
			}
			f.wantStored(everybody + " zz[1]")
		})
		pass(5 * time.Second)
		f.lead() // in the middle of the second reading
		wg.Wait()
	})
}

func TestDirectories_EventsHastenOneReading(t *testing.T) {
	leading(t, func(f *fixture) {
		follower, readings := f.node(), f.Sim.Count(wecomsim.ListDepartments)
		event := func() { f.must(follower.OnAppEvent(f.t.Context(), ops, wecom.AppEvent{Kind: wecom.Unsubscribed})) }
		f.logged()
		f.Sim.RemoveUser("zhangsan")
		for range 1000 {
			event()
			time.Sleep(time.Millisecond)
		}
		pass(2 * time.Second)
		f.wantStored(strings.Replace(everybody, "zhangsan", "-zhangsan", 1))
		pass(time.Minute)
		if n, commands := f.Sim.Count(wecomsim.ListDepartments)-readings, len(f.logged()); n != 1 || commands != 2 {
			f.t.Errorf("%d readings and %d commands", n, commands)
		}

		// Events that never stop neither put readings off, nor keep the leader reading.
		f.Sim.SetLatency(time.Second)
		for range 2000 {
			event()
			time.Sleep(100 * time.Millisecond)
		}
		if n := f.Sim.Count(wecomsim.ListDepartments) - readings - 1; n < 5 || n > 11 {
			f.t.Errorf("%d readings of 4 s in 200 s", n)
		}
		f.Sim.AddUsers(wecomsim.User{ID: "zhangsan"})
		event()
		pass(time.Minute)
		f.wantStored(everybody)
	})
}

func TestDirectories_OffRemovesIt(t *testing.T) {
	leading(t, func(f *fixture) {
		f.reload(func(a *people.App) { a.Directory = false })
		calls := len(f.Sim.Calls())
		f.logged()
		f.lead()
		pass(3 * time.Hour)
		f.wantStored("")
		f.wantError(f.sync(), "directory = true")
		f.look(func(_ *store.Tx, d store.Directory) {
			if departments, _ := d.Size(); d.Read() || departments > 0 || len(f.Sim.Calls()) > calls || len(f.logged()) > 0 {
				f.t.Errorf("%+v, with %d departments", d.State(), departments)
			}
		})
		f.reload(func(a *people.App) { a.Directory = true })
		f.wantStored(everybody)

		// So does taking the app out of the config, even while the node is down.
		f.stop()
		empty := f.node()
		empty.Reload(nil)
		go empty.Run(f.t.Context())
		pass(time.Second)
		f.wantStored("")
	})
}

func TestDirectories_TooLargeIsDoneWithout(t *testing.T) {
	leading(t, func(f *fixture) {
		_, departments := wecomsim.Organisation(0, people.MaxDepartments)
		f.Sim.PutDepartments(departments...)
		f.wantError(f.sync(), "too large")
		f.wantStored("")
		f.look(func(tx *store.Tx, _ store.Directory) {
			f.wantError(f.Directories.Missing(tx, ops), "narrow the app's visible range")
		})
		f.Post(card.Spec{Channel: presstest.App, Rule: card.RuleClaim, Title: "工单"})
	})
}

func TestDirectories_LargeOneTakesSmallCommandsAndThenNextToNothing(t *testing.T) {
	leading(t, func(f *fixture) {
		users, departments := wecomsim.Organisation(5000, 200)
		f.Sim.PutDepartments(departments...)
		f.Sim.AddUsers(users...)
		// The first attempt is cut off, as by a leader's death.
		f.beforeCommit(func(n int) error {
			if n == 10 {
				return errors.New("no majority")
			}
			return nil
		})
		f.wantError(f.sync(), "no majority")
		pass(10 * time.Second)
		commands := f.logged()
		if longest := len(slices.MaxFunc(commands, func(a, b []byte) int { return len(a) - len(b) })); f.status().People != 5006 || len(commands) > 26 || longest > 16<<10 {
			f.t.Errorf("%d commands of up to %d bytes: %+v", len(commands), longest, f.status())
		}
		f.beforeCommit(nil)
		pass(time.Hour)
		if commands = f.logged(); len(commands) != 1 || len(commands[0]) > 100 {
			f.t.Errorf("unchanged, it added %d commands and %d bytes", len(commands), len(slices.Concat(commands...)))
		}
	})
}
