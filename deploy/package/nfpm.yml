# Paths are relative to the tarball's tree, which deploy/build.sh lays out.
name: dibs
arch: ${ARCH}
version: ${VERSION}
section: net
maintainer: The dibs project
description: |
  Buttons in WeCom whose result can be trusted
  dibs sends interactive cards to WeCom, decides who pressed first on a cluster
  of one, three or five nodes, and keeps every copy of a card up to date.
rpm:
  buildhost: localhost
contents:
  - { src: dibs, dst: /usr/bin/dibs }
  - { src: deploy/dibs.service, dst: /usr/lib/systemd/system/dibs.service }
  - { src: README.md, dst: /usr/share/doc/dibs/README.md }
  - { src: docs, dst: /usr/share/doc/dibs/docs, type: tree }
  - { src: deploy/nginx.conf, dst: /usr/share/dibs/nginx.conf }
  - { src: deploy/prometheus.yml, dst: /usr/share/dibs/prometheus.yml }
  - { src: deploy/alerts.yml, dst: /usr/share/dibs/alerts.yml }
  - { src: deploy/zabbix.yaml, dst: /usr/share/dibs/zabbix.yaml }
scripts:
  postinstall: deploy/package/postinstall.sh
  preremove: deploy/package/preremove.sh
