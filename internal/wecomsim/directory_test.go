package wecomsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// withTree adds this to the fixture's people, and lets the app see department
// 7, tag 3 and the boss:
//
//	1 ─ 5 (cto) ─ 7 (ann, bob, gone) ─ 8 (cy)
//	  └ 6 (di, ed), which tag 4 holds
func withTree(f *fixture) {
	f.sim.PutDepartments(Department{ID: 7, Parent: 5, Name: "运维", Leaders: []string{"ANN", "cto"}}, Department{ID: 8, Parent: 7})
	f.sim.PutTags(Tag{ID: 3, Name: "值班"}, Tag{ID: 4, Departments: []int{6, 8}})
	f.sim.AddUsers(
		User{ID: "boss"},
		User{ID: "cto", Departments: []int{5}, Tags: []int{4}, Mobile: "13900000000"},
		User{ID: "ann", Departments: []int{7}, Leader: "cto", Mobile: "13800138000", Email: "Ann@corp.example", PersonalEmail: "ann@home.example"},
		User{ID: "bob", Departments: []int{6, 7}, Leader: "ann", Tags: []int{4}},
		User{ID: "gone", Departments: []int{7}, Status: Left},
		User{ID: "cy", Departments: []int{8}},
		User{ID: "di", Departments: []int{6}, Tags: []int{3}},
		User{ID: "ed", Departments: []int{6}},
	)
	f.app.SetRange(Range{Users: []string{"boss"}, Departments: []int{7}, Tags: []int{3}})
}

func TestDirectory_AnswersWithinTheRange(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		withTree(f)
		const ann = `"userid":"ann","name":"ann","department":[7],"alias":"","status":1,"is_leader_in_dept":[1],"main_department":7,"direct_leader":[]`
		const bob = `"userid":"bob","name":"bob","department":[7],"alias":"","status":1,"is_leader_in_dept":[0],"direct_leader":["ann"]`
		for _, test := range []struct {
			endpoint          Endpoint
			query, body, want string
		}{
			{GetAgent, "agentid=1000017", "", `"allow_userinfos":{"user":[{"userid":"boss"}]},"allow_partys":{"partyid":[7]},"allow_tags":{"tagid":[3]},"close":0`},
			{ListDepartmentIDs, "", "", `"department_id":[{"id":8,"parentid":7,"order":0},{"id":7,"parentid":5,"order":0}]`},
			{ListDepartments, "id=8", "", `"department":[{"id":8,"parentid":7,"order":0,"name":"部门8","department_leader":[]}]`},
			{GetDepartment, "id=7", "", `"department":{"id":7,"parentid":5,"order":0,"name":"运维","department_leader":["ann"]}`},
			{ListDepartmentIDs, "id=1", "", `"errcode":60011`},
			{GetDepartment, "id=99", "", `"errcode":60123`},
			{ListUserNames, "department_id=8", "", `"userlist":[{"userid":"cy","name":"cy","department":[8]}]`},
			{ListUsers, "department_id=7", "", `"userlist":[{` + ann + `},{` + bob + `},{"userid":"gone","name":"gone","department":[7],"alias":"","status":5,`},
			{ListUsers, "department_id=6", "", `"errcode":60011`},
			{GetUser, "userid=BOB", "", bob},
			{GetUser, "userid=di", "", `"department":[]`},
			{GetUser, "userid=ed", "", `"errcode":60011`},
			{GetUser, "userid=a+b", "", `"errcode":40003`},
			{GetTag, "tagid=4", "", `"tagname":"标签4","userlist":[{"userid":"bob","name":"bob"}],"partylist":[8]`},
			{GetTag, "tagid=9", "", `"errcode":40068`},
			{UserByMobile, "", `{"mobile":"13800138000"}`, `"userid":"ann"`},
			{UserByMobile, "", `{"mobile":"138 0013 8000"}`, `"errcode":46004`},
			{UserByMobile, "", `{"mobile":"13900000000"}`, `"errcode":46004`},
			{UserByEmail, "", `{"email":"ann@corp.example"}`, `"userid":"ann"`},
			{UserByEmail, "", `{"email":"ann@home.example","email_type":1}`, `"errcode":46004`},
			{UserByEmail, "", `{"email":"ann@home.example","email_type":2}`, `"userid":"ann"`},
			{ConvertIDs, "", fmt.Sprintf(`{"open_userid_list":[%q]}`, OpenID("ed")), `"userid_list":[]`},
		} {
			contains(f, f.call(test.endpoint, test.query, test.body).raw, test.want)
		}
		f.wantViolations(0)
		equal(f, f.call(ListUserIDs, "", `{"limit":10}`).Errcode, 48002)
		equal(f, f.call(ListUsers, "department_id=7&fetch_child=1", "").Errcode, 40058)
		f.wantViolations(2)

		f.sim.SetSwitches(Switches{OutOfRangeLooksAbsent: true})
		equal(f, f.call(GetUser, "userid=ed", "").Errcode, 60111)
		equal(f, f.call(GetDepartment, "id=5", "").Errcode, 60123)
		f.app.SetRange(Range{Tags: []int{4}})
		contains(f, f.call(ListUserNames, "department_id=6", "").raw, `"ed"`)
	})
}

func TestSend_ReachesTheActiveWithinTheRange(t *testing.T) {
	for _, test := range []struct {
		to, reached, response string
		flat                  bool
	}{
		{to: `"toparty":"7|5"`, reached: "ann bob cy", response: `"invalidparty":"5"`},
		{to: `"toparty":"7"`, flat: true, reached: "ann bob"},
		{to: `"totag":"4|9"`, reached: "bob cy", response: `"invalidtag":"9"`},
		{to: `"touser":"boss|gone|ed"`, reached: "boss", response: `"invaliduser":"gone|ed"`},
		{to: `"touser":"@all"`, flat: true, reached: "boss ann bob cy di"},
		{to: `"toparty":"1"`, response: `"errcode":81013`},
	} {
		inBubble(t, Switches{ToPartyIsFlat: test.flat}, func(f *fixture) {
			withTree(f)
			contains(f, f.call(Send, "", sendBody(test.to, "t", claimCard)).raw, test.response)
			equal(f, strings.Join(f.app.Recipients("t"), " "), test.reached)
		})
	}
}

func TestDirectory_ChangesWhileItRuns(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		withTree(f)
		f.call(Send, "", sendBody(`"toparty":"7"`, "t", claimCard))
		f.sim.EditUser("cy", func(u *User) { u.Departments, u.Status = []int{7}, Disabled })
		f.sim.RemoveDepartment(8)
		f.sim.RemoveUser("bob")
		f.sim.RemoveTag(3)
		f.sim.PutDepartments(Department{ID: 6, Parent: 7})

		f.call(Send, "", sendBody(`"toparty":"7"`, "later", claimCard))
		equal(f, strings.Join(f.app.Recipients("later"), " "), "ann di ed")
		contains(f, f.call(GetUser, "userid=cy", "").raw, `"department":[7],"alias":"","status":2`)
		equal(f, f.call(GetUser, "userid=bob", "").Errcode, 60111)
		equal(f, f.call(GetTag, "tagid=3", "").Errcode, 40068)
		equal(f, f.copyOf("bob").Pressable(), true)

		f.sim.AddUsers(User{ID: "bob", Name: "Bob", Departments: []int{7}})
		equal(f, f.call(GetUser, "userid=bob", "").Name, "Bob")
	})
}

func TestDirectory_Faults(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		withTree(f)
		f.sim.SetDirectoryFault(DirectoryFault{Errcode: 48009, After: 1})
		equal(f, f.call(Send, "", sendBody(`"toparty":"7"`, "t", claimCard)).Errcode, 0)
		for _, want := range []int{0, 48009, 48009} {
			equal(f, f.call(ListDepartments, "", "").Errcode, want)
		}
		f.sim.SetDirectoryFault(DirectoryFault{Empty: true})
		contains(f, f.call(ListDepartmentIDs, "", "").raw, `"department_id":[]`)
		contains(f, f.call(ListUsers, "department_id=7", "").raw, `"userlist":[]`)
		contains(f, f.call(GetTag, "tagid=4", "").raw, `"userlist":[],"partylist":[]`)

		const cycle = `[{"id":8,"parentid":7,"order":0},{"id":7,"parentid":8,"order":0}]`
		f.sim.SetDirectoryFault(DirectoryFault{Cycle: true})
		contains(f, f.call(ListDepartmentIDs, "", "").raw, cycle)
		f.sim.SetDirectoryFault(DirectoryFault{})
		f.sim.PutDepartments(Department{ID: 7, Parent: 8})
		contains(f, f.call(ListDepartmentIDs, "", "").raw, cycle)
		equal(f, f.call(ListDepartmentIDs, "id=5", "").Errcode, 60011)
	})
}

func TestDirectory_ReadsALargeCompanyWhole(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		users, tree := Organisation(50_000, 2_000)
		f.sim.PutDepartments(tree...)
		f.sim.AddUsers(users...)
		var all departmentIDsResponse
		f.check(json.Unmarshal([]byte(f.call(ListDepartmentIDs, "", "").raw), &all))
		equal(f, len(all.Departments), 2_001)
		members := 0
		for _, d := range all.Departments {
			members += strings.Count(f.call(ListUsers, fmt.Sprint("department_id=", d.ID), "").raw, `"userid"`)
		}
		equal(f, members, 50_004)
		contains(f, f.call(GetUser, "userid=u0011", "").raw, `"is_leader_in_dept":[1],"main_department":12,"direct_leader":["u0001"]`)
	})
}

func TestLimits_OfTheCompanyAreSharedByItsApps(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		spend := func(calls int) {
			f.sim.mu.Lock()
			defer f.sim.mu.Unlock()
			for range calls {
				if !f.sim.countCall(GetUser) {
					f.Fatal("refused within the limits")
				}
			}
		}
		lookUp := func() int { f.fetchToken(); return f.call(GetUser, "userid=lisi", "").Errcode }
		spend(callsPerMinute - 1)
		time.Sleep(30 * time.Second)
		equal(f, lookUp(), 0)
		f.app = f.sim.AddApp(AppConfig{})
		equal(f, lookUp(), 45009)
		equal(f, f.call(GetTag, "tagid=7", "").Errcode, 0)
		time.Sleep(time.Minute - time.Second)
		equal(f, lookUp(), 45009)
		time.Sleep(time.Second)
		for range callsPerHour/callsPerMinute - 1 {
			spend(callsPerMinute)
			time.Sleep(time.Minute)
		}
		equal(f, lookUp(), 45009)
		time.Sleep(time.Hour - time.Second)
		equal(f, lookUp(), 45009)
		time.Sleep(time.Second)
		equal(f, lookUp(), 0)
		equal(f, f.sim.Throttled(), 4)
	})
}

func TestLimits_WrongMobilesBarTheCallForADay(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		withTree(f)
		f.sim.limits.Accounts = 10
		lookUp := func(mobile string) int {
			f.fetchToken()
			return f.call(UserByMobile, "", `{"mobile":"`+mobile+`"}`).Errcode
		}
		for range 3 {
			equal(f, lookUp("13800138000"), 0)
			equal(f, lookUp("10000"), 46004)
		}
		equal(f, f.call(UserByEmail, "", `{"email":"ann@corp.example"}`).Errcode, 0)
		time.Sleep(day - time.Second)
		equal(f, lookUp("13800138000"), 45009)
		time.Sleep(time.Second)
		equal(f, lookUp("13800138000"), 0)
	})
}

func TestLimits_DailyQuotaEndsAtMidnightInBeijing(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.sim.limits.DailySends = 3
		send := func(to string) int { f.fetchToken(); return f.call(Send, "", sendBody(to, "", textCard)).Errcode }
		equal(f, send(bothUsers), 0)
		equal(f, send(bothUsers), 45009)
		time.Sleep(16*time.Hour - time.Second) // a bubble starts at midnight UTC
		equal(f, send(`"touser":"lisi"`), 45009)
		time.Sleep(time.Second)
		equal(f, send(bothUsers), 0)
		equal(f, send(`"touser":"lisi"`), 0)
		equal(f, len(f.app.Inbox("lisi")), 3)
	})
}

func TestLimits_ThatWeComDoesNotPublish(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.sim.limits = Limits{Concurrent: 2, ListedUsers: 2}
		equal(f, f.call(ListUsers, "department_id=1", "").Errcode, 45029)
		equal(f, f.call(ListUserNames, "department_id=1", "").Errcode, 0)
		f.sim.SetLatency(time.Second)
		var callers sync.WaitGroup
		for _, want := range []int{0, 0, 45033} {
			callers.Go(func() { equal(f, f.call(GetUser, "userid=lisi", "").Errcode, want) })
			time.Sleep(300 * time.Millisecond)
		}
		callers.Wait()
	})
}

func TestFault_Latency(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.sim.SetLatency(time.Second, GetUser)
		f.sim.SetLatency(200 * time.Millisecond)
		start := time.Now()
		f.sendClaim("t")
		equal(f, time.Since(start), 200*time.Millisecond)
		f.call(GetUser, "userid=lisi", "")
		equal(f, time.Since(start), 1200*time.Millisecond)
	})
}

func TestFault_Gateway(t *testing.T) {
	for fault, sent := range map[Fault]int{{Status: 502}: 0, {Status: 504, LoseResponse: true}: 1} {
		inBubble(t, Switches{}, func(f *fixture) {
			f.sim.FailNext(Send, fault)
			response, err := f.client.Post("http://wecom/cgi-bin/message/send?access_token="+f.token, "application/json", strings.NewReader(sendBody(bothUsers, "t", claimCard)))
			f.check(err)
			response.Body.Close()
			equal(f, response.StatusCode, fault.Status)
			equal(f, f.app.Sent(), sent)
		})
	}
}

func TestApp_EventsAboutItself(t *testing.T) {
	inBubble(t, Switches{UserCase: UpperCase}, func(f *fixture) {
		ctx := f.Context()
		f.app.Subscribe(ctx, "lisi")
		f.app.Unsubscribe(ctx, "lisi")
		equal(f, f.app.WarnInactive(ctx, time.Unix(1790000000, 0)).Status, http.StatusOK)
		f.app.CloseInactive(ctx)
		contains(f, f.call(GetAgent, "agentid=1000017", "").raw, `"close":1`)
		equal(f, f.call(Send, "", sendBody(bothUsers, "t", claimCard)).Errcode, 48006)
		equal(f, f.call(GetToken, "corpid="+DefaultCorpID+"&corpsecret="+f.app.Secret, "").Errcode, 40001)
		f.app.Reopen(ctx, "wangwu")
		f.sendClaim("t")

		var got []string
		for _, e := range f.events {
			got = append(got, fmt.Sprint(e.Event, " ", e.FromUserName, " ", e.EffectTime))
		}
		equal(f, strings.Join(got, ", "), "subscribe LISI 0, unsubscribe LISI 0, inactive_alert sys 1790000000, "+
			"close_inactive_agent sys 0, reopen_inactive_agent WANGWU 0")
	})
}
