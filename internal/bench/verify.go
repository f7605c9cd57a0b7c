package main

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/internal/wecom"
)

// What an answer says to its presser.
const (
	saysWon      = "抢单成功"
	saysTooLate  = "手慢了"
	saysRecorded = "已记录"
	saysApproved = "你已同意"
	saysAtLimit  = "请先完成一单"
)

// read returns the text of an answer, which must be well sealed and for its presser.
func (r reply) read(cipher *wecom.Cipher) (string, error) {
	if r.err != nil {
		return "", r.err
	}
	var e envelope
	if err := xml.Unmarshal(r.body, &e); err != nil {
		return "", fmt.Errorf("the answer is not XML: %w", err)
	}
	message, err := cipher.Open(wecom.Signature{Digest: e.MsgSignature, Timestamp: e.TimeStamp, Nonce: e.Nonce}, []byte(e.Encrypt))
	if err != nil {
		return "", err
	}
	text, addressed := strings.CutPrefix(string(message), "<xml><ToUserName><![CDATA["+r.user+"]]>")
	if !addressed {
		return "", fmt.Errorf("the answer is for somebody else: %s", message)
	}
	return text, nil
}

func (p press) blame(err error) error {
	return fmt.Errorf("the press of %s on %s: %w", p.user, p.card, err)
}

// checkAllSay is for presses that should all get the same answer.
func checkAllSay(replies []reply, phrase string) error {
	cipher := fixture.Cipher()
	for _, r := range replies {
		text, err := r.read(cipher)
		if err == nil && !strings.Contains(text, phrase) {
			err = fmt.Errorf("the answer does not say %s: %s", phrase, text)
		}
		if err != nil {
			return r.blame(err)
		}
	}
	return nil
}

// checkRaces returns each card's winner, once it has seen that one presser was
// told so, and that all the others were told who it was.
func checkRaces(replies []reply) (map[card.ID]string, error) {
	cipher := fixture.Cipher()
	winners, texts := map[card.ID]string{}, make([]string, len(replies))
	for i, r := range replies {
		var err error
		if texts[i], err = r.read(cipher); err != nil {
			return nil, r.blame(err)
		}
		if !strings.Contains(texts[i], saysWon) {
			continue
		}
		if rival, taken := winners[r.card]; taken {
			return nil, r.blame(fmt.Errorf("it won, and so did that of %s", rival))
		}
		winners[r.card] = r.user
	}
	for i, r := range replies {
		winner := winners[r.card]
		if r.user != winner && (winner == "" || !strings.Contains(texts[i], saysTooLate) || !strings.Contains(texts[i], winner)) {
			return nil, r.blame(fmt.Errorf("%s won, but the answer is %s", cmp.Or(winner, "nobody"), texts[i]))
		}
	}
	return winners, nil
}
