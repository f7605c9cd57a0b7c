package face

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"dibs/internal/card"
)

const (
	separator    = " · "
	momentLayout = "01-02 15:04"
)

func (p Painter) say(chinese, english string) string {
	if p.Language == English {
		return english
	}
	return chinese
}

// ChatID is the Markdown with which a bot answers a mention.
func (p Painter) ChatID(chat string) string {
	return p.say("本会话的 ID（发卡片时填入 `to.chat`）：", "This chat's id, for a card's `to.chat`:") +
		"\n`" + strings.ReplaceAll(chat, "`", "") + "`"
}

func (p Painter) local(t card.Time) time.Time {
	if p.Zone == nil {
		return t.Time().In(time.FixedZone("", 8*60*60))
	}
	return t.Time().In(p.Zone)
}

// Moment writes a day and a time, in the painter's zone.
func (p Painter) Moment(t card.Time) string { return p.local(t).Format(momentLayout) }

// span writes a length of time in the largest unit that divides it.
func (p Painter) span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d%day == 0:
		return fmt.Sprintf(p.say("%d 天", "%dd"), d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf(p.say("%d 小时", "%dh"), d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf(p.say("%d 分钟", "%dm"), d/time.Minute)
	}
	return fmt.Sprintf(p.say("%d 秒", "%ds"), d/time.Second)
}

func (p Painter) list(items []string) string { return strings.Join(items, p.say("、", ", ")) }

func (p Painter) labelled(name, value string) string { return join(p.say("：", ": "), name, value) }

// stateLine is the line above the title: the state and, if it fits, since when.
func (d drawing) stateLine() string {
	label := d.stateLabel()
	if d.State == card.Open {
		return label
	}
	room := d.room().State - utf8.RuneCountInString(label+separator)
	for _, layout := range []string{momentLayout, "15:04"} {
		if len(layout) <= room {
			return label + separator + d.local(d.ChangedAt).Format(layout)
		}
	}
	return label
}

// stateLabel is short enough for the line above the title and, once the card has
// ended, for a button.
func (d drawing) stateLabel() string {
	switch {
	case d.State == card.Open:
		return d.openLabel()
	case d.State == card.Processing:
		return d.say("处理中", "Processing")
	case d.State == card.Held && d.Spec.Alert != nil:
		return d.say("告警处理中", "Acknowledged")
	case d.State == card.Held:
		return d.say("进行中", "In progress")
	case d.State == card.Expired:
		return d.say("已过期", "Expired")
	case d.Withdrawn:
		return d.say("已撤回", "Withdrawn")
	case d.passedOn():
		return d.say("本步已通过", "Step passed")
	case d.State == card.Cancelled:
		return d.say("已取消", "Cancelled")
	case d.Undeliverable:
		return d.say("未送达", "Not sent")
	case d.State == card.Failed:
		return d.say("处理失败", "Failed")
	case d.Resolution == card.Resolved:
		return d.say("已恢复", "Resolved")
	case d.Resolution == card.Superseded:
		return d.say("已再次触发", "Replaced")
	case d.Outcome == card.Approved:
		return d.say("已通过", "Approved")
	case d.Outcome == card.Rejected:
		return d.say("已驳回", "Rejected")
	case d.Outcome == card.Closed:
		return d.say("已结束", "Closed")
	case d.Spec.Hold || d.Outcome == "":
		return d.say("已完成", "Done")
	case d.Spec.Alert != nil:
		return d.say("已认领", "Taken")
	case d.Spec.Cover != nil:
		return d.say("已替班", "Covered")
	}
	return d.say("已接单", "Claimed")
}

func (d drawing) openLabel() string {
	questions := d.Spec.Questions
	switch {
	case d.Spec.Alert != nil:
		label, _ := d.severity()
		return label
	case d.Spec.Cover != nil:
		return d.say("待替班", "Cover wanted")
	case d.Spec.Rule == card.RuleClaim && d.Round > 1:
		return d.say("重新开放", "Open again")
	case d.Spec.Rule == card.RuleClaim:
		return d.say("待接单", "Open")
	case d.Step() > 0:
		label, _ := d.stepLabel()
		return label
	case d.Spec.Rule == card.RuleApprove:
		return d.say("待审批", "Approval")
	case len(questions) == 0:
		return d.say("请确认收到", "Please read")
	case questions[0].Widget == card.Dropdown:
		return d.say("请填写", "Form")
	case questions[0].Widget == card.Checkboxes:
		return d.say("投票 · 可多选", "Multi-choice")
	}
	return d.say("投票", "Vote")
}

// severity knows the labels that alerting rules commonly use, and shows any
// other as it is.
func (d drawing) severity() (string, Colour) {
	switch given := d.Spec.Alert.Severity; card.SeverityOf(given) {
	case card.Critical:
		return d.say("严重告警", "Critical"), Red
	case card.Warning:
		return d.say("警告", "Warning"), Black
	case card.Info:
		return d.say("提示", "Info"), Grey
	default:
		return join(separator, d.say("告警", "Alert"), given), Red
	}
}

// summary is the line under the title: the terms of an open card, or who
// decided it.
func (d drawing) summary() string {
	switch {
	case d.State == card.Open:
		return d.terms()
	case d.Resolution == card.Superseded:
		return join(separator, d.say("请看新的告警卡片", "Fired again: see the new card"), d.decision())
	case d.Resolution == card.Resolved:
		return join(separator, d.say("告警已恢复", "The alert cleared"), d.decision())
	case d.passedOn():
		return join(separator, d.stepName(d.Step()), d.decision(), d.say("已转下一步", "On to the next step"))
	case d.HeldUntil != 0:
		return join(separator, d.decision(), fmt.Sprintf(d.say("保留至 %s，到期退回", "Held until %s, then released"), d.Moment(d.HeldUntil)))
	case d.Outcome == card.Rejected:
		return join(separator, d.decision(), d.endedAtStep())
	case d.Outcome != "":
		return d.decision()
	case d.Step() > 0:
		return d.endedAtStep()
	case d.Spec.Rule == card.RuleApprove && len(d.Winners) > 0:
		return fmt.Sprintf(d.say("结束时 %d/%d 人同意", "Ended with %d of %d approvals"), d.approvals(), d.Need())
	case len(d.Winners) > 0:
		return fmt.Sprintf(d.say("结束时 %d/%d 人接单", "Ended with %d of %d places"), len(d.Winners), d.Seats())
	case d.State == card.Expired && d.Spec.Rule == card.RuleApprove:
		return d.say("截止前无人审批", "Nobody answered in time")
	case d.State == card.Expired && d.Spec.Cover != nil:
		return d.say("无人替班", "Nobody covered")
	case d.State == card.Expired:
		return d.say("截止前无人接单", "Nobody took it in time")
	}
	return d.say("无需再处理", "Nothing more to do")
}

// noteSummary is summary, but for the notes about an open card, which each have a cause.
func (d drawing) noteSummary() string {
	switch {
	case d.Stuck:
		return d.stuckAdvice()
	case d.State == card.Open && d.Assigned != "":
		return fmt.Sprintf(d.say("已指派给 %s", "Assigned to %s"), d.names(d.Assigned))
	case d.State != card.Open:
		return join(separator, d.summary(), d.from()) // It may be all that cc sees of the card.
	}
	return d.summary()
}

func (d drawing) stuck() Source { return Source{Text: d.say("已卡住", "Stuck"), Colour: Red} }

func (d drawing) stuckAdvice() string {
	if d.Spec.Rule != card.RuleApprove {
		return d.say("有人无法送达 · 请联系管理员", "Some people cannot be reached · Ask an admin")
	}
	return d.say("审批人不足或无法送达 · 请联系管理员转交或加人", "Too few approvers can be reached · Ask an admin to hand it over")
}

func (d drawing) from() string {
	if d.Spec.Requester == "" {
		return ""
	}
	return fmt.Sprintf(d.say("%s 发起", "From %s"), d.names(d.Spec.Requester))
}

func (d drawing) terms() string {
	var quorum, cosigners, hold, deadline string
	if len(d.Cosigners) > 0 {
		cosigners = fmt.Sprintf(d.say("另需加签人 %s 同意", "Also needs %s"), d.some(d.Cosigners))
	}
	if d.Spec.HoldFor > 0 {
		hold = fmt.Sprintf(d.say("接单后限时 %s", "%s to finish or renew"), d.span(d.Spec.HoldFor))
	}
	if d.Seats() > 1 {
		quorum = fmt.Sprintf(d.say("共 %d 个名额", "%d places"), d.Seats())
	} else if d.Need() > 1 {
		quorum = fmt.Sprintf(d.say("需 %d 人同意", "Needs %d approvals"), d.Need())
	}
	if at := d.ExpiresAt(); at != 0 {
		deadline = fmt.Sprintf(d.say("%s 截止", "Until %s"), d.Moment(at))
	}
	_, step := d.stepLabel()
	return join(separator, step, d.from(), quorum, cosigners, hold, deadline)
}

func (d drawing) decision() string {
	var format string
	switch {
	case d.Spec.Rule == card.RulePoll && d.Answers == 0:
		return d.say("无人答复", "Nobody answered")
	case d.Spec.Rule == card.RulePoll && len(d.Spec.Questions) == 0:
		return fmt.Sprintf(d.say("%d 人已确认收到", "Confirmations: %d"), d.Answers)
	case d.Spec.Rule == card.RulePoll:
		return fmt.Sprintf(d.say("共 %d 人参与", "Answers: %d"), d.Answers)
	case len(d.Winners) == 0:
		return ""
	case d.Outcome == card.Rejected:
		format = d.say("已由 %s 驳回", "Rejected by %s")
	case d.Spec.Rule == card.RuleApprove:
		format = d.say("已由 %s 同意", "Approved by %s")
	case d.Spec.Cover != nil:
		format = d.say("已由 %s 替班", "Covered by %s")
	case len(d.Winners) == 1 && d.Assigned != "":
		format = d.say("已指派给 %s", "Assigned to %s")
	case d.Spec.Alert != nil:
		format = d.say("已由 %s 认领", "Acknowledged by %s")
	default:
		format = d.say("已由 %s 接单", "Claimed by %s")
	}
	// Spaces set a name apart, and a count of the rest needs none.
	if len(d.Winners) > card.NamesShown {
		format = strings.Replace(format, "%s ", "%s", 1)
	}
	return fmt.Sprintf(format, d.some(d.Winners))
}

// some names the first few users, and counts the rest.
func (d drawing) some(users []string) string {
	names := make([]string, min(len(users), card.NamesShown))
	for i := range names {
		names[i] = d.names(users[i])
	}
	switch {
	case len(users) <= card.NamesShown:
		return d.list(names)
	case d.Language == English:
		return fmt.Sprintf("%s and %d more", d.list(names), len(users)-card.NamesShown)
	}
	return fmt.Sprintf("%s 等 %d 人", d.list(names), len(users))
}

// reason rewords those that were written for operators.
func (d drawing) reason() string {
	switch {
	case d.Undeliverable:
		return d.say("卡片未能送达任何人", "The card reached nobody")
	case d.State == card.Failed && d.Unanswered:
		return d.say("业务系统没有响应，请联系管理员", "The system behind this card did not answer")
	case d.RejectionReason != "":
		return d.RejectionReason
	case d.Reason == card.RewoundReason:
		return d.say("系统已从备份恢复，请重新发起", "The service was restored from a backup; please ask again")
	}
	return d.Reason
}

// tally lists each question's options that were chosen, the most popular first.
func (d drawing) tally() string {
	if d.State == card.Open {
		return ""
	}
	var lines []string
	for i, counts := range d.Tally {
		q := d.Spec.Questions[i]
		order := make([]int, 0, len(counts))
		for option, count := range counts {
			if count > 0 {
				order = append(order, option)
			}
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(counts[b], counts[a]) })
		results := make([]string, len(order))
		for j, option := range order {
			results[j] = fmt.Sprintf(d.say("%s %d 票", "%s (%d)"), q.Options[option].Text, counts[option])
		}
		line := strings.Join(results, separator)
		if len(d.Tally) > 1 {
			line = d.labelled(q.Title, line)
		}
		lines = append(lines, line)
	}
	return join("\n", lines...)
}

// personalLine tells a presser what came of the press.
func (d drawing) personalLine(verdict card.Verdict) string {
	switch verdict {
	case card.VerdictWon:
		if d.Spec.Alert != nil {
			return d.say("认领成功", "It's yours")
		}
		if d.Spec.Cover != nil {
			return d.say("由你替班，谢谢", "You're covering")
		}
		return d.say("抢单成功", "You got it") + d.progress(len(d.Winners), d.Seats())
	case card.VerdictTooLate:
		if d.Outcome == card.Claimed {
			return d.say("手慢了", "Too late")
		}
		return d.say("本次未计入", "Not counted")
	case card.VerdictApproved:
		return d.say("你已同意", "You approved") + d.progress(d.approvals(), d.Need())
	case card.VerdictRejected:
		return d.say("你已驳回", "You rejected it")
	case card.VerdictAnswered:
		return d.say("已记录，谢谢", "Recorded, thank you")
	case card.VerdictAlreadyAnswered:
		return d.say("你已答复过，以第一次为准", "Your first answer stands")
	case card.VerdictDone:
		return d.say("你已完成，辛苦了", "You finished it")
	case card.VerdictReleased:
		return d.say("你已退回", "You released it")
	case card.VerdictActed:
		return d.say("已提交静默", "Mute requested")
	case card.VerdictRenewed:
		return d.say("已续期", "Renewed")
	case card.VerdictNudged:
		return d.say("已催办", "Reminder sent")
	case card.VerdictTooSoon:
		return d.say("每小时只能催办一次", "One reminder an hour")
	case card.VerdictWithdrawn:
		return d.say("你已撤回", "You withdrew it")
	case card.VerdictAtLimit:
		return fmt.Sprintf(d.say("你手上已有 %d 单，请先完成一单", "You hold %d: finish one first"), d.Spec.MaxHeld)
	case card.VerdictNotAsked:
		if d.Spec.Rule == card.RuleApprove && !d.Spec.InChat() {
			return d.say("你不在名单中或已转交，未计入", "You were not asked, or have handed over")
		}
		return d.say("你不在名单中，未计入", "You were not asked")
	case card.VerdictOwnRequest:
		return d.say("不能同意自己的申请", "Others must approve this")
	case card.VerdictNotHolder:
		if d.Spec.Alert != nil {
			return d.say("只有认领人可以操作", "Only its owner can do that")
		}
		return d.say("只有接单人可以操作", "Only its holder can do that")
	case card.VerdictIncomplete:
		return d.say("请选好后再提交", "Answer every question first")
	case card.VerdictUnidentified:
		return d.say("正在确认身份，请稍后再按", "Please press again")
	}
	return ""
}

// ownAnswer says what somebody chose.
func (d drawing) ownAnswer(own []card.Selection) string {
	var answers []string
	for _, q := range d.Spec.Questions {
		if chosen := d.chosen(q, own); chosen != "" && len(d.Spec.Questions) > 1 {
			answers = append(answers, join(" ", q.Title, chosen))
		} else if chosen != "" {
			answers = append(answers, chosen)
		}
	}
	if len(answers) == 0 {
		return ""
	}
	return d.labelled(d.say("你的选择", "You chose"), join(separator, answers...))
}

func (d drawing) progress(done, goal int) string {
	if d.State != card.Open || goal == 1 {
		return ""
	}
	return fmt.Sprintf(d.say(" %d/%d", " (%d/%d)"), done, goal)
}

func (d drawing) labels() card.Labels {
	if d.Spec.Labels == nil {
		return card.Labels{}
	}
	return *d.Spec.Labels
}

// moveLabel is the text of a move's button.
func (d drawing) moveLabel(move card.Move) string {
	labels, alert := d.labels(), d.Spec.Alert != nil
	var own, standard string
	switch {
	case move == card.MoveAct:
		return d.say("静默 ", "Mute ") + d.span(d.Spec.Action.Lasts)
	case move == card.MoveRenew:
		return d.say("续期", "Renew")
	case move == card.MoveNudge:
		return d.say("催办", "Remind")
	case move == card.MoveWithdraw:
		return d.say("撤回", "Withdraw")
	case move == card.MoveClaim && alert:
		own, standard = labels.Claim, d.say("我来处理", "I'm on it")
	case move == card.MoveClaim:
		own, standard = labels.Claim, d.say("抢单", "Claim")
	case move == card.MoveDone:
		own, standard = labels.Done, d.say("完成", "Done")
	case move == card.MoveRelease:
		own, standard = labels.Release, d.say("退回", "Release")
	case move == card.MoveApprove:
		own, standard = labels.Approve, d.say("同意", "Approve")
	case move == card.MoveReject:
		own, standard = labels.Reject, d.say("驳回", "Reject")
	case len(d.Spec.Questions) > 0:
		own, standard = labels.Submit, d.say("提交", "Submit")
	default:
		own, standard = labels.Received, d.say("收到", "Received")
	}
	return cmp.Or(strings.TrimSpace(own), standard)
}

// answeredLabel is the text of the button left to somebody who has made move.
func (d drawing) answeredLabel(move card.Move) string {
	switch {
	case move == card.MoveClaim:
		return d.say("已接单 · 刷新", "Refresh")
	case move == card.MoveApprove:
		return d.say("已同意 · 刷新", "Refresh")
	case len(d.Spec.Questions) == 0:
		return d.say("已确认 · 刷新", "Refresh")
	}
	return d.say("已提交 · 刷新", "Refresh")
}

func (d drawing) noticeLabel() string {
	return cmp.Or(strings.TrimSpace(d.labels().Received), d.say("知道了", "OK"))
}

func (d drawing) digestHeading() Heading {
	return Heading{
		Title: fmt.Sprintf(d.say("另有 %d 条告警", "More alerts: %d"), d.Digest.Count),
		Text:  d.say("告警过多，已合并为一条", "Too many to send one by one"),
	}
}

func (d drawing) digestLines() string {
	lines := make([]string, 0, len(d.Digest.Titles)+1)
	for _, title := range d.Digest.Titles {
		lines = append(lines, "• "+title)
	}
	if rest := d.Digest.Count - len(d.Digest.Titles); rest > 0 {
		lines = append(lines, fmt.Sprintf(d.say("还有 %d 条", "and %d more"), rest))
	}
	return strings.Join(lines, "\n")
}
