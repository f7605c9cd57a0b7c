package wecomsim

import (
	"math/rand/v2"
	"strings"
	"time"
)

// Switches choose an answer to each question that WeCom's documents leave
// open. The product has to be right under every setting.
type Switches struct {
	// ReplySpendsCode makes a passive reply use up its press's response code.
	ReplySpendsCode bool
	// FreshCodeOnRepeat gives each repeat of a callback a new response code.
	FreshCodeOnRepeat bool
	// SpecificCodeErrors answers a used code with 42022 and an expired one with
	// 42003. Otherwise both get 60140.
	SpecificCodeErrors bool
	// FailedCallSpendsCode makes a refused update use up its code, unless it was
	// refused at the door for its token or address.
	FailedCallSpendsCode bool
	// CodeLifeFromSend counts every code's 72 hours from the send.
	CodeLifeFromSend bool

	// RepeatNon200 repeats a callback that was answered with a status other than 200.
	RepeatNon200 bool
	// ThreeDeliveries counts the first attempt among WeCom's "three retries".
	ThreeDeliveries bool
	// RepeatAtOnce repeats a failed callback without waiting out its 5 seconds.
	RepeatAtOnce bool

	// A passive reply reaches the phone after a random time from MinReplyLag to
	// MaxReplyLag, and overwrites any update that landed meanwhile.
	MinReplyLag, MaxReplyLag time.Duration
	// UpdateBeatsReply discards a reply if the card was updated since the press.
	UpdateBeatsReply bool
	// GreyIsFinal keeps greyed buttons grey, whatever later replaces the card.
	GreyIsFinal bool
	// ReplyExpandsNames expands $userName=ID$ in passive replies.
	ReplyExpandsNames bool

	// UserCase is how events spell the presser's userid.
	UserCase Case
	// EmptySelectedItems puts an empty SelectedItems in a plain button's event.
	EmptySelectedItems bool
	// MisspeltOptionIDs writes OpitonIds and OpitonId, as one SDK expects.
	MisspeltOptionIDs bool

	// NewTokenEachFetch makes gettoken issue a new token while the old is valid.
	NewTokenEachFetch bool
	// FailedSendKeepsTaskID reserves the task_id of a send that reached nobody.
	FailedSendKeepsTaskID bool
	// LongTextAllowed stops recording text beyond a recommended length as a
	// violation. Such text is accepted either way.
	LongTextAllowed bool

	// ToPartyIsFlat sends a department's message to its own members alone, and
	// not to those of the departments below it.
	ToPartyIsFlat bool
	// OutOfRangeLooksAbsent answers for a person or a department beyond the range
	// as for one that does not exist. Otherwise they get 60011.
	OutOfRangeLooksAbsent bool
	// OnlyOldSignIn leaves out auth/getuserinfo, as a private deployment may.
	OnlyOldSignIn bool

	// BotUpdatesCount counts card updates towards a chat's rate limit.
	BotUpdatesCount bool
	// BotPersonalCopySticks keeps an update for everybody from overwriting a
	// copy that was updated through userids.
	BotPersonalCopySticks bool
	// BotAnswerOnAnySocket lets a click be answered on a later connection.
	BotAnswerOnAnySocket bool
	// BotEvictionLinger is how long an evicted socket stays open, answering pings.
	BotEvictionLinger time.Duration
}

// Case is a spelling of a userid, which WeCom compares without regard to case.
type Case int

// The spellings.
const (
	AsRegistered Case = iota
	LowerCase
	UpperCase
)

func (c Case) apply(id string) string {
	switch c {
	case LowerCase:
		return strings.ToLower(id)
	case UpperCase:
		return strings.ToUpper(id)
	default:
		return id
	}
}

// RandomSwitches returns the setting that seed stands for, with replies up to
// 10 seconds late. It leaves off the switches under which no client can keep
// every copy right (BotPersonalCopySticks and ToPartyIsFlat), and LongTextAllowed.
func RandomSwitches(seed uint64) Switches {
	random := rand.New(rand.NewPCG(seed, 1))
	flip := func() bool { return random.IntN(2) == 1 }
	return Switches{
		ReplySpendsCode:       flip(),
		FreshCodeOnRepeat:     flip(),
		SpecificCodeErrors:    flip(),
		FailedCallSpendsCode:  flip(),
		CodeLifeFromSend:      flip(),
		RepeatNon200:          flip(),
		ThreeDeliveries:       flip(),
		RepeatAtOnce:          flip(),
		MaxReplyLag:           time.Duration(random.IntN(3)) * 5 * time.Second,
		UpdateBeatsReply:      flip(),
		ReplyExpandsNames:     flip(),
		UserCase:              Case(random.IntN(3)),
		EmptySelectedItems:    flip(),
		MisspeltOptionIDs:     flip(),
		NewTokenEachFetch:     flip(),
		FailedSendKeepsTaskID: flip(),
		BotUpdatesCount:       flip(),
		BotAnswerOnAnySocket:  flip(),
		BotEvictionLinger:     time.Duration(random.IntN(3)) * time.Second,
		GreyIsFinal:           flip(),
		OutOfRangeLooksAbsent: flip(),
		OnlyOldSignIn:         flip(),
	}
}

// SetSwitches changes the setting from now on.
func (s *Sim) SetSwitches(switches Switches) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.switches = switches
}

func (s *Sim) currentSwitches() Switches {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.switches
}
