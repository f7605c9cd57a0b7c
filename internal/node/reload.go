package node

import (
	"crypto/tls"
	"errors"
	"slices"

	"github.com/coreos/go-systemd/v22/daemon"

	"dibs/internal/config"
)

// Reload reads the config file and the certificates again. After an error,
// which it has logged, the old settings are still running.
func (n *Node) Reload() error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	n.notify(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
	defer n.notify(daemon.SdNotifyReady)

	cfg, err := LoadConfig(n.first.Path)
	if err == nil {
		err = n.switchTo(cfg)
	}
	if err != nil {
		n.refused.Store(&err)
		n.log.Error("reload refused; the old settings are still running", "error", err)
		return err
	}
	n.refused.Store(nil)
	n.log.Info("reloaded", "file", cfg.Path)
	n.logWarnings(cfg)
	if keys := needRestart(n.first, cfg); len(keys) > 0 {
		n.log.Warn("some changes take effect only after a restart", "keys", keys)
	}
	return nil
}

func (n *Node) logWarnings(cfg *config.Config) {
	for _, warning := range cfg.Warnings {
		n.log.Warn("a setting may not mean what it seems to", "warning", warning)
	}
}

func (n *Node) reloadFailure() error {
	if err := n.refused.Load(); err != nil {
		return *err
	}
	return nil
}

func (n *Node) switchTo(cfg *config.Config) error {
	certs := map[*server]*tls.Certificate{}
	for port, pair := range map[*server]config.KeyPair{n.callbackPort: cfg.TLS.Callback, n.apiPort: cfg.TLS.API} {
		cert, err := loadCertificate(port.name, pair)
		if err != nil {
			return err
		}
		if cert != nil && port.cert.Load() != nil {
			certs[port] = cert
		}
	}

	// Each part takes its settings whole or not at all. The cluster, whose
	// certificates LoadConfig has not read, comes first, so an undo is rare.
	parts := []func(*config.Config) error{
		func(c *config.Config) error { return n.cluster.Reload(peerList(c), peerTLS(c)) },
		func(c *config.Config) error { return n.apps.Reload(appSettings(c)) },
		func(c *config.Config) error { return n.webhook.Reload(webhookSettings(c)) },
		func(c *config.Config) error { return n.bots.Reload(botSettings(c)) },
		func(c *config.Config) error { return n.updater.Reload(updaterSettings(c, n.painter(c))) },
		func(c *config.Config) error { return n.api.Reload(apiSettings(c, n.painter(c))) },
	}
	for i, reload := range parts {
		if err := reload(cfg); err != nil {
			for _, undo := range parts[:i] {
				err = errors.Join(err, undo(n.config.Load()))
			}
			return err
		}
	}
	for port, cert := range certs {
		port.cert.Store(cert)
	}
	n.presses.Reload(n.painter(cfg))
	n.page.Reload(pageSettings(cfg))
	n.people.Reload(peopleSettings(cfg))
	n.backups.reload(cfg.Backup)
	n.level.Set(cfg.Log.Level)
	n.config.Store(cfg)
	return nil
}

// needRestart names the changed settings that a running node cannot take up.
func needRestart(running, next *config.Config) (keys []string) {
	for key, same := range map[string]bool{
		"name":             running.Name == next.Name,
		"data_dir":         running.DataDir == next.DataDir,
		"disk_reserve_mib": running.DiskReserve == next.DiskReserve,
		"listen":           running.Listen == next.Listen,
		"advertise.peer":   running.Advertise.Peer == next.Advertise.Peer,
		"raft":             running.Raft == next.Raft,
		"log.format":       running.Log.Format == next.Log.Format,
		"tls.callback":     running.TLS.Callback.Enabled() == next.TLS.Callback.Enabled(),
		"tls.api":          running.TLS.API.Enabled() == next.TLS.API.Enabled(),
	} {
		if !same {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
