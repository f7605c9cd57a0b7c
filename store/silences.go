package store

import (
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/queue"
)

const (
	actKind   queue.Kind = "act"
	checkKind queue.Kind = "check"
)

// ActJob does what a side button stands for: it makes a silence.
type ActJob struct {
	queue.Header
	Then *Frozen `cbor:"14,keyasint"`
	// Labels, if set, take the place of the action's payload.
	Labels []card.Field `cbor:"20,keyasint,omitempty" since:"2"`
}

func (*ActJob) kind() queue.Kind { return actKind }

func (j *ActJob) died(c *loadedCard) {
	if c.tx.Format() >= 2 && c.Status.ActedAt == j.Then.Event.At {
		c.decide(card.ActionOver{Failed: true})
	}
}

func (j *ActJob) made(c *loadedCard) {
	c.Silencing = false
	c.messages().planRedraws()
}

// silenceWait outlasts the attempts at a silence.
const silenceWait = time.Minute

// redrawsHeldUntil keeps a face whose only news is a silence back until that is made.
// Its press may have brought the one code that can be spared, and should the silence
// fail, the copies would go on saying that it was made.
func (c *loadedCard) redrawsHeldUntil() card.Time {
	if c.Silencing && c.Status.ActedBy != "" && c.Status.ChangedAt == c.Status.ActedAt {
		return c.Status.ActedAt.Add(silenceWait)
	}
	return 0
}

func (j *ActJob) retry(c *loadedCard, _ Control) { c.tx.Queue.Requeue(j) }

func (c *loadedCard) silence(pressed Event) {
	j := &ActJob{Then: c.freeze(pressed)}
	if g := c.group(); g != nil {
		var firing bool
		if j.Labels, firing = g.Silenced(c.card()); !firing {
			return
		}
	}
	c.Silencing = c.tx.Format() >= 2
	c.enqueue(c.spec.Action.Destination, j)
}

// CheckJob asks Alertmanager which of a card's alerts still fire, once their
// silence has run out. It does not say when a silenced alert resolves.
type CheckJob struct {
	queue.Header
	// Labels narrow the question.
	Labels []card.Field `cbor:"20,keyasint,omitempty"`
}

func (*CheckJob) kind() queue.Kind { return checkKind }

// died takes the alerts to be firing, which swallows none.
func (j *CheckJob) died(c *loadedCard) { c.endSilence(func(card.Firing) bool { return true }) }

func (j *CheckJob) retry(c *loadedCard, _ Control) { c.tx.jobs.removeDead(j) }

func (c *loadedCard) checkSilence() {
	if g := c.group(); g != nil {
		labels, _ := g.Silenced(c.card())
		c.enqueue(c.spec.Action.Destination, &CheckJob{Labels: labels})
	}
}

// Checked ends a CheckJob.
type Checked struct {
	Job queue.Ref `cbor:"1,keyasint"`
	// Firing holds, in order, the identities of the alerts that Alertmanager has.
	Firing []uint64 `cbor:"2,keyasint,omitempty"`
	// Unknown says that it could not be asked.
	Unknown bool `cbor:"3,keyasint,omitempty"`
}

func (cmd Checked) apply(tx *Tx) Done {
	j, ok := tx.Queue.Job(cmd.Job).(*CheckJob)
	if !ok {
		return Done{}
	}
	if tx.jobs.drop(j); !cmd.Unknown {
		tx.Queue.Answered(j.Destination)
	}
	tx.edit(j.Card).endSilence(func(a card.Firing) bool {
		_, firing := slices.BinarySearch(cmd.Firing, a.Identity)
		return firing || cmd.Unknown || !a.Named() && len(cmd.Firing) > 0
	})
	return Done{}
}

func (c *loadedCard) endSilence(fires func(card.Firing) bool) {
	g := c.group()
	if g == nil || !c.Status.ActionChecked {
		return
	}
	g.change(g.AfterSilence(c.card(), fires), card.CardChanged)
	c.decide(card.ActionOver{})
}
