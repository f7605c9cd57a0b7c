package faults

import (
	"regexp"
	"strconv"
	"strings"

	"dibs/internal/wecomsim"
)

// A press is judged by what its presser reads, in the words that they read it.
var (
	verdictWords = map[string]string{
		"抢单成功": "won", "手慢了": "late", "本次未计入": "late", "你已同意": "approve", "你已驳回": "reject",
		"已记录，谢谢": "answer", "你已答复过": "already", "你已完成": "done", "你已退回": "release", "只有接单人可以操作": "not holder",
		"你手上已有": "at limit", "你不在名单中": "not asked", "不能同意自己的申请": "own request",
	}
	stateWords = map[string]string{
		"待接单": "open", "重新开放": "open", "待审批": "open", "请确认收到": "open", "审批": "open", "本步已通过": "passed",
		"处理中": "processing", "进行中": "held", "已过期": "expired", "已取消": "cancelled", "处理失败": "failed",
		"已接单": "completed", "已完成": "completed", "已通过": "completed", "已驳回": "completed", "已结束": "completed",
	}
	// A name that is not known yet is shown as the user's id.
	userName = regexp.MustCompile(`(?i)(?:员工|u)(\d{4})`)
)

// look reads a card on a phone. Wording that it does not know leaves the state
// empty, which no model or store agrees with.
func look(card wecomsim.Card) (seen output) {
	if card.Source == nil || card.MainTitle == nil {
		return seen
	}
	label, _, _ := strings.Cut(card.Source.Desc, " ")
	seen.state = stateWords[label]
	// What does not fit under the title goes on in the text.
	if summary := card.MainTitle.Desc + " " + card.SubTitleText; seen.state != "open" {
		seen.winners = namesIn(summary)
	} else if _, cosigners, ok := strings.Cut(summary, "另需加签人"); ok {
		seen.cosigners = namesIn(cosigners)
	}
	for _, key := range card.Keys() {
		if move, round := meaning(key); move != "refresh" {
			seen.round = round
		}
	}
	for words, verdict := range verdictWords {
		if strings.HasPrefix(card.MainTitle.Desc, words) || strings.HasPrefix(card.ReplaceText, words) {
			seen.verdict = verdict
		}
	}
	return seen
}

func namesIn(text string) (named crowd) {
	for _, name := range userName.FindAllStringSubmatch(text, -1) {
		named += crowd(" u" + name[1])
	}
	return crowdOf(named.list())
}

// cardText is on every card, and not on a note about one.
const cardText = "请处理"

// copiesOf lists somebody's copies of a card, oldest first. Each step, hand-over and release may send another.
func copiesOf(board *wecomsim.Board, id, user string) (copies []wecomsim.Card) {
	for send, task := 1, id; send <= 2*maxIntents; send, task = send+1, id+"-"+strconv.Itoa(send) {
		if own, ok := board.Copy(task, user); ok && strings.Contains(own.Text(), cardText) {
			copies = append(copies, own)
		}
	}
	return copies
}

// meaning reads a button's key, such as "claim" or "done_2".
func meaning(key string) (move string, round int) {
	move, suffix, _ := strings.Cut(key, "_")
	round, _ = strconv.Atoi(suffix)
	return move, max(round, 1)
}
