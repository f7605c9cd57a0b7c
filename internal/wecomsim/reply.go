package wecomsim

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

type replyEnvelope struct {
	Encrypt   string `xml:"Encrypt"`
	Signature string `xml:"MsgSignature"`
	TimeStamp string `xml:"TimeStamp"`
	Nonce     string `xml:"Nonce"`
}

type passiveReply struct {
	To         string `xml:"ToUserName"`
	From       string `xml:"FromUserName"`
	CreateTime int64  `xml:"CreateTime"`
	MsgType    string `xml:"MsgType"`
	Card       *Card  `xml:"TemplateCard"`
	Button     *struct {
		Name string `xml:"ReplaceName"`
	} `xml:"Button"`
}

// unseal verifies and decrypts the body of an answer.
func (a *App) unseal(body []byte) ([]byte, error) {
	var envelope replyEnvelope
	if err := decodeXML(body, &envelope); err != nil {
		return nil, fmt.Errorf("envelope: %w", err)
	}
	if _, err := strconv.ParseUint(envelope.TimeStamp, 10, 64); err != nil || envelope.Nonce == "" {
		return nil, errors.New("the envelope needs a numeric TimeStamp and a Nonce")
	}
	if envelope.Signature != a.sealer.sign(envelope.TimeStamp, envelope.Nonce, envelope.Encrypt) {
		return nil, errors.New("MsgSignature does not match")
	}
	return a.sealer.open(envelope.Encrypt)
}

// acceptReply checks the answer to a press and sends it on to the phone.
func (a *App) acceptReply(press Press, reply *Reply) (err error) {
	if reply.Plain, err = a.unseal(reply.Body); err != nil {
		return err
	}
	var message passiveReply
	if err := decodeXML(reply.Plain, &message); err != nil {
		return err
	}
	switch {
	case !strings.EqualFold(message.To, press.User):
		return fmt.Errorf("ToUserName is %q, not the presser %q", message.To, press.User)
	case message.From != a.sim.corpID:
		return fmt.Errorf("FromUserName is %q, not the corp id", message.From)
	case message.CreateTime <= 0:
		return errors.New("CreateTime is missing")
	}

	s := a.sim
	s.mu.Lock()
	next, err := a.replyRedraw(press.task, message)
	if err != nil {
		s.mu.Unlock()
		return err
	}
	drawn := next(press.task.faceFor(press.person))
	if code := s.codes[press.Code]; code != nil && s.switches.ReplySpendsCode {
		code.spent = true
	}
	lag := s.switches.MinReplyLag
	if spread := s.switches.MaxReplyLag - lag; spread > 0 {
		lag += time.Duration(s.random.Int64N(int64(spread)))
	}
	s.mu.Unlock()

	reply.Card = new(drawn.card())
	switch {
	case press.loseReply:
	case lag == 0:
		s.land(press, next)
	default:
		s.spawn(func() {
			if s.sleep(s.ctx, lag) {
				s.land(press, next)
			}
		})
	}
	return nil
}

func (a *App) replyRedraw(t *task, message passiveReply) (redraw, error) {
	s := a.sim
	switch {
	case message.MsgType == "update_template_card" && message.Card != nil && message.Button == nil:
		if s.switches.ReplyExpandsNames {
			a.view.translate(message.Card)
		}
		if verdict := s.validate(message.Card, appReply); verdict != nil {
			return nil, verdict
		}
		return s.replaceCard(t, *message.Card), nil
	case message.MsgType == "update_button" && message.Button != nil && message.Card == nil:
		if message.Button.Name == "" || !t.hasButtons {
			return nil, errors.New("update_button needs a ReplaceName, and a card with buttons")
		}
		return replaceButtons(message.Button.Name), nil
	}
	return nil, fmt.Errorf("MsgType %q with these elements is no answer to a card event", message.MsgType)
}

// land shows a reply on the presser's phone.
func (s *Sim) land(press Press, next redraw) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.switches.UpdateBeatsReply || press.task.updates == press.updates {
		press.task.redrawFor(press.person, next)
	}
}
