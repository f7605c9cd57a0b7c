#!/bin/sh
# Stops the node on removal ("remove" from dpkg, 0 from rpm), but not on an
# upgrade. The config, the data and the backups always stay.
set -e

case $1 in
remove | 0)
	if [ -d /run/systemd/system ]; then
		systemctl disable --now dibs
	fi
	;;
esac
