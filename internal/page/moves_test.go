package page_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/oncall"
	"dibs/internal/press/presstest"
	"dibs/internal/rota"
	"dibs/store"
)

func purchase() card.Spec {
	return card.Spec{Rule: card.RuleApprove, Title: "采购", Requester: "zhangsan", Reasons: []string{"预算不足"}, CC: to("SunQi"), Steps: []card.Step{
		{Name: "主管", To: to("wangwu")}, {Name: "财务", To: to("zhaoliu", "wangwu")},
	}}
}

func TestMove_ApprovalInSteps(t *testing.T) {
	run(t, func(f *fixture) {
		spec := purchase()
		spec.Text = strings.Repeat("很长的说明。", 200)
		id := f.create(spec, card.Audience{})
		requester := f.phone("zhangsan").open(id).reads("主管 等待 王五", "财务 未开始").offers("催办 撤回").lacks("转交")
		requester.tap("催办").reads("已催办").tap("催办").reads("每小时只能催办一次")

		manager := f.phone("wangwu")
		first, second := manager.open(id).reads(spec.Text).offers("同意 驳回"), manager.open(id)
		handOver := first.search("李四").form("转交")
		first.form("同意").with("comment", " 可以\r\n尽快 ").with("q1", "预算不足").send().reads("你已同意", "王五 同意", "可以 尽快", "等待 王五、赵六")
		// Pages of the first step do nothing in the second, though he is in that too.
		second.tap("驳回").reads("你已答复过")
		handOver.send().reads("卡片已有变化")
		if e := f.events(id, card.EventStepApproved); len(e) != 1 || e[0].Reason != "可以\n尽快" || f.card(id).State != card.Open {
			t.Fatalf("got %+v", e)
		}

		f.phone("zhaoliu").open(id).form("驳回").with("q1", "预算不足").with("comment", "明年再买").send().reads("你已驳回").offers("")
		if e, c := f.events(id, card.EventRejected), f.card(id); e[0].Reason != "明年再买" || e[0].Actor != "zhaoliu" || c.RejectionReason != "预算不足" {
			t.Errorf("got %+v of %+v", e, c.Status)
		}
		requester.tap("撤回").reads("本次未计入", "原因：预算不足", "明年再买")
		f.phone("sunqi").open(id).reads("赵六 已驳回").offers("")
	})
}

func TestMove_HandOverAndCosign(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.create(card.Spec{Rule: card.RuleApprove, Requester: "zhangsan"}, to("lisi"))
		lisi := f.phone("lisi").open(id)
		lisi.search("张").reads("没有找到").search("李").reads("没有找到")
		cosign := lisi.search("SUN").reads("孙七 SunQi · 财务部").form("加签")
		cosign.send().reads("还需 孙七 同意")
		cosign.send().reads("还需 孙七 同意")
		lisi.search("孙").tap("转交").reads("孙七 本来就需要审批")
		lisi.search("王五").form("转交").with("comment", "我休假").send().reads("已转交给 王五", "我休假").offers("").lacks("查找")
		lisi.tap("同意").reads("未计入")
		f.phone("wangwu").open(id).tap("同意").reads("你已同意", "等待 孙七").offers("").lacks("查找")
		f.phone("sunqi").open(id).tap("同意").reads("已通过")
		if c := f.card(id); !slices.Equal(c.Winners, []string{"wangwu", "SunQi"}) || len(f.events(id, card.EventCosigned)) != 1 {
			t.Errorf("got %+v", c.Status)
		}
	})
}

func TestMove_Hold(t *testing.T) {
	run(t, func(f *fixture) {
		ticket := card.Spec{Rule: card.RuleClaim, Hold: true, Pool: "desk", MaxHeld: 1, HoldFor: time.Hour, Questions: vote(card.Dropdown)}
		id, other := f.create(ticket, to("lisi", "wangwu")), f.create(ticket, card.Audience{Everyone: true})
		lisi, wangwu := f.phone("lisi").open(id).offers("抢单").lacks("查找"), f.phone("wangwu").open(id)
		claim := lisi.form("抢单").with("q1", "b", "never offered")
		held := claim.send().reads("抢单成功", "米饭").offers("完成 退回 续期")
		wangwu.tap("抢单").reads("手慢了", "已由 李四 接单").offers("").lacks("查找")
		lisi.open(other).tap("抢单").reads("你手上已有 1 单")
		held.tap("续期").reads("已续期").tap("退回").reads("你已退回")
		claim.send().reads("卡片已有变化").offers("抢单").tap("抢单")
		held.tap("完成").reads("卡片已有变化")

		wangwu.open(other).tap("抢单").reads("抢单成功")
		lisi.open(id).search("王").offers("完成 退回 续期 转交").tap("转交").reads("王五 手上的单已满").search("赵").tap("转交").reads("已转交给 赵六").offers("")
		f.phone("zhaoliu").open(id).form("完成").with("comment", "换了硒鼓").send().reads("你已完成", "李四 退回", "李四 转交给 赵六", "赵六 完成")
		if first := f.events(id, card.EventPressed)[0]; fmt.Sprint(first.Selections) != "[{token [b]}]" || f.events(id, card.EventDone)[0].Reason != "换了硒鼓" {
			t.Errorf("got %+v", first)
		}
	})
}

func TestMove_EveryOtherKindOfCard(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.phone("lisi")
		open := func(spec card.Spec) screen { return p.open(f.create(spec, to("lisi", "wangwu"))) }
		open(card.Spec{Rule: card.RulePoll, Questions: vote(card.Checkboxes)}).tap("提交").reads("请选好后再提交").
			form("提交").with("q1", "a", "b").send().reads("你的选择：面条、米饭")
		open(card.Spec{Rule: card.RulePoll, Questions: vote(card.Radio)}).form("提交").with("q1", "a", "b").send().reads("请选好后再提交")
		open(card.Spec{Rule: card.RulePoll}).tap("收到").reads("已记录").offers("")
		open(card.Spec{Rule: card.RuleNotice, Text: "正文"}).reads("通知", "正文").offers("")
		open(card.Spec{Rule: card.RuleClaim, Hold: true, Alert: &card.Alert{}, Action: &card.Action{Destination: "alerts:prod", Payload: []byte("{}"), Lasts: time.Hour}}).
			offers("我来处理 静默 1 小时").tap("静默 1 小时").reads("已提交静默").offers("我来处理")

		template := card.Spec{Channel: presstest.App, Rule: card.RulePoll}
		f.must(face.Import([]byte(`{"card_type":"button_interaction","main_title":{"title":"T","desc":"小字"},"quote_area":{"quote_text":"引文"},
			"button_list":[{"text":"去","key":"go"},{"text":"不去","key":"stay"},{"text":"地图","type":1,"url":"https://x.example"}]}`), &template))
		open(template).reads("小字", "引文", "地图").offers("去 不去").tap("不去").reads("你的选择：不去")
	})
}

func TestMove_SentManyTimesAtOnceCountsOnce(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.create(card.Spec{Rule: card.RuleApprove, Need: 2}, to("lisi", "wangwu"))
		approve := f.phone("lisi").open(id).form("同意")
		var wg sync.WaitGroup
		screens := make([]screen, 20)
		for i := range screens {
			wg.Go(func() { screens[i] = approve.send() })
		}
		wg.Wait()
		for _, s := range screens {
			s.reads("你已同意 1/2")
		}
		// Her card's button now repeats the press, which the page does not list again.
		presstest.Do(f.Rig, store.Press{Channel: presstest.App, Task: id.String(), User: "lisi", Key: "approve"})
		if n, text := len(f.events(id, card.EventPressed)), approve.open(id).text(); n != 2 || strings.Count(text, "李四 同意") != 1 {
			t.Errorf("%d presses: %s", n, text)
		}
	})
}

func TestMove_ThatFailsKeepsItsComment(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.create(card.Spec{Rule: card.RuleApprove}, to("lisi"))
		approve := f.phone("lisi").open(id).form("同意")
		approve.with("comment", strings.Repeat("长", 30_000)).send().shows(http.StatusRequestEntityTooLarge, "1000 字")
		again := approve.with("comment", strings.Repeat("长", 1400)).send().shows(http.StatusUnprocessableEntity, "备注太长", "长长长").form("再提交一次")
		f.Log.NoMajority.Store(true)
		again = again.with("comment", "短").send().shows(http.StatusServiceUnavailable, "短").form("再提交一次")
		f.Log.NoMajority.Store(false)
		f.Log.LoseResults.Store(true)
		again = again.with("comment", "短").send().shows(http.StatusServiceUnavailable, "还不知道是否成功").lacks("leader").form("再提交一次")
		f.Log.LoseResults.Store(false)
		if again.send().reads("你已同意", "短"); len(f.events(id, card.EventPressed)) != 1 {
			t.Error("it counted twice")
		}
	})
}

func TestSearch_WithoutADirectoryTakesAWholeID(t *testing.T) {
	withoutDirectory(t, func(f *fixture) {
		f.create(card.Spec{Rule: card.RuleClaim, Title: "全员"}, card.Audience{Everyone: true})
		id := f.create(card.Spec{Rule: card.RuleApprove}, to("lisi"))
		f.phone("lisi").open(id).reads("完整账号").search("wang").reads("没有找到").search("wangwu").reads("王五").tap("转交").reads("已转交给")
		f.phone("wangwu").open(f.create(card.Spec{Rule: card.RuleClaim}, card.Audience{Everyone: true})).tap("抢单").reads("抢单成功")
	})
}

func TestLists(t *testing.T) {
	run(t, func(f *fixture) {
		for i := range 31 {
			f.create(card.Spec{Rule: card.RuleClaim, Title: fmt.Sprintf("<%d>", i)}, card.Audience{Departments: []int64{2}})
		}
		p := f.phone("zhaoliu")
		p.open(f.create(card.Spec{Rule: card.RuleClaim, Hold: true, Title: "我的"}, to("zhaoliu"))).tap("抢单")
		p.open(f.create(card.Spec{Rule: card.RulePoll, Title: "答过"}, to("zhaoliu", "lisi"))).tap("收到")
		f.create(card.Spec{Rule: card.RuleApprove, Requester: "zhaoliu", Title: "请假"}, card.Audience{Departments: []int64{2}})
		p.open(f.create(card.Spec{Rule: card.RuleApprove, Requester: "zhaoliu", Title: "报销"}, to("lisi"))).tap("撤回").reads("你已撤回")

		shown := p.get(home).reads().lacks("答过", "&lt;0&gt;")
		if !regexp.MustCompile(`待我处理 待接单 <30> .*<1> 查看更早的 › 我接的单 进行中.* 我的 .*我发起的 已撤回.* 报销 .* 请假 `).MatchString(shown.text()) {
			t.Errorf("got %s", shown.text())
		}
		p.get(site + regexp.MustCompile(`/me/ops/lists/waiting[^"]*`).FindString(shown.html)).reads("<0>").lacks("&lt;1&gt;")
		p.get(home+"lists/asked").reads("报销", "请假")
		f.speak(face.English)
		f.phone("wangwu").get(home).reads("Nothing waits for you", "You hold nothing").lacks("shifts\"")
	})
}

func (f *fixture) setRota(name, app string, users ...string) {
	definition, err := rota.Definition{App: app, TimeZone: "Asia/Shanghai", Fallback: []string{"zhaoliu"}, Layers: []rota.Layer{{Users: users, Start: "1999-12-31T09:00", Turn: "4w"}}}.Clean()
	f.must(err)
	var set store.SetRota
	f.must(f.Store.View(func(tx *store.Tx) error {
		r, err := oncall.Preview(tx, name, definition, card.At(time.Now()))
		if err == nil {
			set = r.Set()
		}
		return err
	}))
	presstest.Do(f.Rig, set)
}

// The bubble's clock starts at 08:00 on 1 January 2000 in China.
func TestShifts_AndCover(t *testing.T) {
	run(t, func(f *fixture) {
		f.setRota("db", "ops", "lisi", "wangwu")
		f.setRota("payroll", "hr", "lisi", "zhangsan")
		lisi := f.phone("lisi").get(home).reads("db · 正在值班 12-31 周五 09:00 – 01-28 周五 09:00", "02-25 周五 09:00 –").lacks("payroll", "01-28 周五 09:00</span> –")
		f.phone("zhangsan").get(home).reads().lacks("求替班")

		ask := lisi.form("求替班")
		ask.with("end", "1999-01-01T00:00").send().reads("时间不对")
		ask.with("start", "soon").send().reads("时间不对")
		ask.with("start", "2000-02-01T00:00").with("end", "2000-02-02T00:00").send().reads("没有你的班次")
		ask.with("rota", "payroll").send().shows(http.StatusBadRequest)
		ask = ask.with("start", "2000-01-03T18:00").with("end", "2000-01-04T09:00").with("comment", "去医院")
		asked := ask.send().reads("已发给值班表里的其他人", "李四 请人替班", "01-03 周一 18:00 至 01-04 周二 09:00 去医院").offers("")
		address, _, _ := strings.Cut(asked.url, "?")
		for _, again := range []screen{ask.send(), lisi.get(home).reads("已求替班").tap("求替班")} {
			if again.reads("已经求过替班"); !strings.HasPrefix(again.url, address) {
				t.Errorf("a second card: %s", again.url)
			}
		}
		f.phone("zhangsan").get(address).shows(http.StatusNotFound)
		f.phone("wangwu").get(address).tap("我来替班").reads("由你替班").get(home).reads("01-03 周一 18:00 – 01-04 周二 09:00")
		lisi.get(home).reads("12-31 周五 09:00 – 01-03 周一 18:00").lacks("已求替班")
	})
}
