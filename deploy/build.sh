#!/bin/sh
# Builds a release into dist/: for each architecture a tarball, a .deb and an
# .rpm, all with the same static binary, and SHA256SUMS. It needs Go and the GNU tools.
#
#   deploy/build.sh 1.2.3
#   ARCHES=amd64 DIST=/tmp/out deploy/build.sh 1.2.3-rc1
set -eu

version=${1:-}
version=${version#v}
if ! echo "$version" | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?'; then
	echo "usage: $0 VERSION, such as 1.2.3 or 1.2.3-rc1" >&2
	exit 2
fi

source=$(cd "$(dirname "$0")/.." && pwd)
dist=${DIST:-$source/dist}
mkdir -p "$dist"
dist=$(cd "$dist" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/out"

# Dating every file by the commit makes two builds of it the same.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$source" log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH
umask 022

for arch in ${ARCHES:-amd64 arm64}; do
	name=dibs_${version}_linux_$arch
	tree=$work/$name
	mkdir -p "$tree/deploy"
	CGO_ENABLED=0 GOOS=linux GOARCH=$arch go -C "$source" build -trimpath -o "$tree/dibs" \
		-ldflags "-s -w -X dibs/internal/cli.release=$version -X dibs/internal/cli.installedConfig=/etc/dibs/dibs.toml" .
	cp -R "$source/README.md" "$source/docs" "$tree"
	for file in dibs.service nginx.conf prometheus.yml alerts.yml zabbix.yaml package; do
		cp -R "$source/deploy/$file" "$tree/deploy"
	done
	chmod -R u=rwX,go=rX "$tree"
	find "$tree" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +

	tar -C "$work" --sort=name --owner=0 --group=0 -czf "$work/out/$name.tar.gz" "$name"
	for format in deb rpm; do
		(cd "$tree" && VERSION=$version ARCH=$arch go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 package \
			--config deploy/package/nfpm.yml --packager $format --target "$work/out/$name.$format" >/dev/null)
	done
done

cd "$work/out"
sha256sum dibs_* | tee SHA256SUMS
mv ./* "$dist"
