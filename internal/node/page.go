package node

import (
	"fmt"

	"dibs/internal/card"
	"dibs/internal/config"
	"dibs/internal/face"
	"dibs/internal/page"
	"dibs/internal/view"
)

func pageSettings(cfg *config.Config) page.Settings {
	s := page.Settings{Apps: map[string]page.App{}, Proofs: map[string]string{}, MaxBacklog: cfg.MaxBacklog}
	for name, a := range cfg.Apps {
		if a.Proof.Name != "" {
			s.Proofs[a.Proof.Name] = a.Proof.Text
		}
		if a.PageURL == "" {
			continue
		}
		// Every node has the callback's keys, and whoever else has them can already press as anybody.
		secrets := view.Map(a.Keys, func(key config.CallbackKey) string {
			return fmt.Sprintln(a.CorpID, a.AgentID, key.Token.Reveal(), key.AESKey.Reveal())
		})
		s.Apps[name] = page.App{URL: a.PageURL, OAuthURL: a.OAuthURL, Secrets: secrets}
	}
	return s
}

// painter links cards to the personal page, once that is on.
func (n *Node) painter(cfg *config.Config) face.Painter {
	p := painter(cfg)
	p.Page = func(c card.Card) string {
		if url := cfg.Apps[c.Spec.Channel.Name()].PageURL; url != "" && !c.Spec.InChat() && n.cluster.Store().Format() >= page.Format {
			return page.CardURL(url, c)
		}
		return ""
	}
	return p
}
