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
	}
	stateWords = map[string]string{
		"待接单": "open", "重新开放": "open", "待审批": "open", "请确认收到": "open",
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
	for _, name := range userName.FindAllStringSubmatch(card.MainTitle.Desc, -1) {
		seen.winners = strings.TrimSpace(seen.winners + " u" + name[1])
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

// meaning reads a button's key, such as "claim" or "done_2".
func meaning(key string) (move string, round int) {
	move, suffix, _ := strings.Cut(key, "_")
	round, _ = strconv.Atoi(suffix)
	return move, max(round, 1)
}
