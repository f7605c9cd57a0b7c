#!/bin/sh
# Makes the user and its folders. It restarts nothing: an upgrade is rolled
# through the cluster one node at a time, by the operator.
set -e

if ! getent passwd dibs >/dev/null; then
	useradd --system --user-group --no-create-home --home-dir /var/lib/dibs --shell /usr/sbin/nologin dibs
fi
mkdir -p /var/backups
[ -d /etc/dibs ] || install -d -m 0750 -o root -g dibs /etc/dibs
[ -d /var/backups/dibs ] || install -d -m 0700 -o dibs -g dibs /var/backups/dibs

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	if systemctl is-active --quiet dibs; then
		echo "The old dibs is still running. On one node at a time: systemctl restart dibs && dibs status --wait-healthy"
	fi
fi
