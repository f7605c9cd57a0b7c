package store

import (
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

// markMemory outlasts any late copy of a report. It is short because a mark
// can rightly come back, such as when a silence runs out.
const markMemory = 30 * time.Minute

// ReportSeries is ReportAlerts for a cluster at format 1: see card.SeriesReport.
// The reply has
// the card of the group's episode, if any.
type ReportSeries struct {
	Series string   `cbor:"1,keyasint"`
	Live   []uint64 `cbor:"2,keyasint,omitempty"`
	Gone   []uint64 `cbor:"3,keyasint,omitempty"`
	Over   bool     `cbor:"4,keyasint,omitempty"`
	// Create is the card to make if the report begins an episode.
	Create *Create `cbor:"5,keyasint,omitempty"`
	// Once is needed only for a client's own key.
	Once   Once      `cbor:"6,keyasint,omitzero"`
	Newest card.Time `cbor:"7,keyasint,omitempty"`
}

func (cmd ReportSeries) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply { return cmd.report(tx) })
}

func (cmd ReportSeries) report(tx *Tx) (reply Reply) {
	var episode card.Episode
	var c *loadedCard
	var present card.Card
	if tx.kv.Get(kv.Series, kv.Key(cmd.Series), &episode) {
		c = tx.edit(episode.Card)
		present = c.card()
	}
	report := card.SeriesReport{Gone: cmd.Gone, Over: cmd.Over, Newest: cmd.Newest}
	for _, mark := range cmd.Live {
		if _, gone := tx.receipts.recall(cmd.markKey(mark)); !gone && cmd.Create != nil {
			report.Live = append(report.Live, mark)
		}
	}

	turn, next, gone := episode.Next(report, present, tx.now)
	switch turn {
	case card.EpisodeUnchanged:
	case card.EpisodeContinues:
		tx.kv.Put(kv.Series, kv.Key(cmd.Series), next)
	case card.EpisodeEnds:
		cmd.end(c, card.Resolved)
	case card.EpisodeIsReplaced:
		if reply = cmd.Create.apply(tx); reply.Refusal != nil {
			return reply
		}
		cmd.end(c, card.Superseded)
		c = tx.edit(cmd.Create.ID)
		c.Series, next.Card = cmd.Series, c.id
		tx.kv.Put(kv.Series, kv.Key(cmd.Series), next)
	}
	for _, mark := range slices.Concat(gone, cmd.Gone) {
		tx.receipts.remember(cmd.markKey(mark), receipt{}, markMemory)
	}
	if c != nil {
		reply.Card = c.detail()
	}
	return reply
}

func (cmd ReportSeries) markKey(mark uint64) kv.Key {
	return kv.NewKey().Text("mark").Text(cmd.Series).Number(mark)
}

func (cmd ReportSeries) end(c *loadedCard, as card.Resolution) {
	if c != nil {
		c.decide(card.Resolve{As: as})
		c.Series = ""
		c.tx.kv.Delete(kv.Series, kv.Key(cmd.Series))
	}
}
