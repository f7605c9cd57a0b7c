package main

import (
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"time"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/internal/wecom"
)

const (
	// staff is how many people press. It is at least the size of a race.
	staff = 1000
	// raceSize is how many of them press one card in a race.
	raceSize = 500
)

// press is a callback, ready to be written to a connection.
type press struct {
	card    card.ID
	send    int // which of the card's messages, from 0
	user    string
	request []byte
}

// person is the nth user's id. Ids are scattered, because in order they would
// all land on one page of the store.
func person(n int) string { return fmt.Sprintf("u%08x", uint32(n+1)*2654435761) }

// newCards returns ids in the order of their making, the last one from now.
func newCards(n int) []card.ID {
	ids, now := make([]card.ID, n), time.Now()
	for i := range ids {
		ids[i] = card.NewID(now.Add(time.Duration(i+1-n) * time.Millisecond))
	}
	return ids
}

// pressesOn has perCard different people press each card in turn.
func pressesOn(cards []card.ID, perCard int, move card.Move) []press {
	cipher, now := fixture.Cipher(), time.Now()
	presses := make([]press, 0, len(cards)*perCard)
	for i, id := range cards {
		for j := range perCard {
			p := press{card: id, user: person((i*perCard + j) % staff)}
			p.request = callback(cipher, p, move, now)
			presses = append(presses, p)
		}
	}
	return presses
}

// supply is open tickets that nobody has pressed yet.
type supply struct{ left []card.ID }

// presses uses up so many tickets, with one press each.
func (s *supply) presses(count int) []press {
	taken := s.left[:min(count, len(s.left))]
	s.left = s.left[len(taken):]
	return pressesOn(taken, 1, card.MoveClaim)
}

// cardsFor is how many cards it takes to make at least so many presses.
func cardsFor(presses, perCard int) int { return max((presses+perCard-1)/perCard, 1) }

// envelope is what wecom.Cipher.Seal writes.
type envelope struct{ Encrypt, MsgSignature, TimeStamp, Nonce string }

func callback(cipher *wecom.Cipher, p press, move card.Move, now time.Time) []byte {
	const event = `<xml><ToUserName><![CDATA[%s]]></ToUserName><FromUserName><![CDATA[%s]]></FromUserName>` +
		`<CreateTime>%d</CreateTime><MsgType><![CDATA[event]]></MsgType><Event><![CDATA[template_card_event]]></Event>` +
		`<EventKey><![CDATA[%s]]></EventKey><TaskId><![CDATA[%s]]></TaskId><CardType><![CDATA[button_interaction]]></CardType>` +
		`<ResponseCode><![CDATA[%s]]></ResponseCode><AgentID>%d</AgentID></xml>`
	message := fmt.Appendf(nil, event, fixture.CorpID, p.user, now.Unix(), move, p.card.TaskID(p.send), rand.Text()+rand.Text(), fixture.AgentID)
	var e envelope
	if err := xml.Unmarshal(cipher.Seal(message, now), &e); err != nil {
		panic(err) // Seal writes XML
	}
	body := fmt.Sprintf(`<xml><ToUserName><![CDATA[%s]]></ToUserName><Encrypt><![CDATA[%s]]></Encrypt><AgentID><![CDATA[%d]]></AgentID></xml>`,
		fixture.CorpID, e.Encrypt, fixture.AgentID)
	return fmt.Appendf(nil, "POST %s?msg_signature=%s&timestamp=%s&nonce=%s HTTP/1.1\r\n"+
		"Host: bench\r\nUser-Agent: Mozilla/4.0\r\nAccept: */*\r\nContent-Type: text/xml\r\nContent-Length: %d\r\n\r\n%s",
		fixture.CallbackPath, e.MsgSignature, e.TimeStamp, e.Nonce, len(body), body)
}
