#!/bin/bash
# Installs an earlier release on three systemd hosts as docs/getting-started.md says,
# puts the nginx sample in front, upgrades it under load, and takes the cluster through
# its bad days against the simulator of WeCom.
#
#   sudo env "PATH=$PATH:/usr/sbin" deploy/test-systemd.sh EARLIER.deb NEW.deb [ROOT]
#
# It needs the tarball beside NEW.deb, and Go, curl, jq, nginx, iproute2, procps
# and systemd-container. ROOT is a Debian tree with systemd; without it,
# debootstrap makes one (from $MIRROR, if set).
# The hosts are containers, and all traffic stays in network namespaces that the
# script makes and removes.
set -euo pipefail
shopt -s inherit_errexit

deb=$(realpath "${2:?usage: $0 EARLIER.deb NEW.deb [ROOT]}")
earlier=$(realpath "$1")
root=${3:-}
fail() { echo "FAILED: $*" >&2; exit 1; }

# What is missing would otherwise show only after minutes.
((EUID == 0)) || fail "run this as root"
[ -f "$earlier" ] || fail "there is no $earlier"
[ -f "$deb" ] && [ -f "${deb%.deb}.tar.gz" ] || fail "give the new .deb with its tarball beside it, as deploy/build.sh leaves them"
for tool in go curl jq nginx ip pgrep systemd-nspawn; do
	command -v $tool >/dev/null || fail "$tool is not on root's PATH; the top of this script lists what it needs"
done

source=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
id=dibs-test-$$
nodes=(n1 n2 n3)
hub=10.0.0.254 # nginx and the simulator
declare -A nspawn init
servers=()

step() { printf '\n== %s\n' "$*"; }
address() { echo "10.0.0.${1#n}"; }
at_hub() { nsenter --net="/run/netns/$id-hub" env -i PATH="$PATH" "$@"; }
on() { nsenter --target "${init[$1]}" --all env -i PATH=/usr/sbin:/usr/bin "${@:2}"; }
unit() { on "$1" systemctl show --value --property "$2" dibs; }
company() { at_hub curl -sS --fail-with-body -X "$1" "http://$hub:8400$2"; }
# client is a business system or an operator's laptop: it knows only nginx.
client() { at_hub DIBS_URL="http://$hub:8080" DIBS_TOKEN="$(cat "$work/admin.token")" "$work/n1/usr/bin/dibs" "$@"; }
leader() { on n1 dibs member list --json | jq -er .leader; }
members() { on n1 dibs member list --json | jq -r '[.members[].name] | sort | join(" ")'; }
paused() { on n1 dibs queue | awk '$1 == "app:ops" { print $2 }' | grep -qx paused; }
healthy() { on "${1:-n1}" dibs status --wait-healthy >/dev/null; }
is() { [ "$("${@:2}")" = "$1" ]; }
reloads() { on "$1" journalctl -u dibs -o cat | grep -c msg=reloaded || true; }

# reload returns once the node has taken its files, which systemctl does not wait for.
reload() {
	local before
	before=$(reloads "$1")
	on "$1" systemctl reload dibs
	eventually is $((before + 1)) reloads "$1"
}

eventually() {
	local deadline=$((SECONDS + 90))
	until "$@" >"$work/last" 2>&1; do
		((SECONDS < deadline)) || fail "gave up on: $* ($(cat "$work/last"))"
		sleep 0.2
	done
}

# cgroups names a host's own group in each hierarchy that systemd manages. In a
# shared one, each host would take the others' dibs.service for its own.
cgroups() {
	local mount own
	for mount in $(findmnt -rn -t cgroup2 -o TARGET) $(findmnt -rn -t cgroup -O name=systemd -o TARGET); do
		own=$(sed -n 's/^0:://p' /proc/$$/cgroup)
		[ -e "$mount/cgroup.controllers" ] || own=$(sed -n 's/^[0-9]*:name=systemd://p' /proc/$$/cgroup)
		echo "$mount${own%/}/$id-$1"
	done
}

clean_up() {
	local status=$? node group
	set +e
	for node in "${!init[@]}"; do
		((status == 0)) || on "$node" journalctl -u dibs -n 25 --no-pager
		kill -KILL "${init[$node]}"
	done
	kill "${servers[@]}" "${nspawn[@]}" 2>/dev/null
	wait
	for node in hub "${nodes[@]}"; do
		ip netns delete "$id-$node"
		for group in $(cgroups "$node"); do find "$group" -depth -type d -delete; done
	done 2>/dev/null
	rm -rf --one-file-system "$work"
}
trap clean_up EXIT

make_network() {
	ip netns add "$id-hub"
	ip -n "$id-hub" link set lo up
	ip -n "$id-hub" link add lan up type bridge
	ip -n "$id-hub" address add $hub/24 dev lan
	for node in "${nodes[@]}"; do
		ip netns add "$id-$node"
		ip -n "$id-hub" link add "$node" up master lan type veth peer eth0 netns "$id-$node"
		ip -n "$id-$node" address add "$(address "$node")/24" dev eth0
		ip -n "$id-$node" link set eth0 up
		ip -n "$id-$node" link set lo up
	done
}

boot() {
	local group
	cp -a "$root" "$work/$1"
	: >"$work/$1/etc/machine-id"
	echo "$1" >"$work/$1/etc/hostname"
	(
		for group in $(cgroups "$1"); do
			mkdir "$group"
			echo $BASHPID >"$group/cgroup.procs"
		done
		exec nsenter --net="/run/netns/$id-$1" systemd-nspawn --boot --register=no --keep-unit \
			--directory "$work/$1" --machine "$id-$1" --resolv-conf=off --link-journal=no --console=pipe
	) </dev/null >"$work/$1.log" 2>&1 &
	nspawn[$1]=$!
	eventually pgrep --parent $! --exact systemd
	init[$1]=$(cat "$work/last")
	eventually on "$1" systemctl is-active multi-user.target
}

start_hub() {
	CGO_ENABLED=0 go -C "$source" build -trimpath -o "$work/company" ./internal/e2e/ops/company
	nsenter --net="/run/netns/$id-hub" "$work/company" -listen $hub:8400 -callback http://$hub/callback/ops >"$work/app.toml" &
	servers+=($!)
	cat >"$work/nginx.conf" <<-END
		daemon off;
		user root;
		pid $work/nginx.pid;
		events {}
		http {
			access_log off;
			client_body_temp_path $work/nginx-body;
			proxy_temp_path $work/nginx-proxy;
			include $work/n1/usr/share/dibs/nginx.conf;
		}
	END
	nsenter --net="/run/netns/$id-hub" nginx -e "$work/nginx.log" -c "$work/nginx.conf" &
	servers+=($!)
	eventually company GET /copies/none
}

new_card() {
	local card
	card=$(client send --json --app ops --rule claim --everyone --title "$1" | jq -er .id)
	eventually is 50 company GET "/copies/$card"
	echo "$card" | tee -a "$work/cards"
}

race() {
	local tally
	tally=$(company POST "/race/$1")
	echo "$tally"
	jq -e '.won == 1 and .lost == 49 and .slowest_ms < 5000 and .violations == 0' <<<"$tally" >/dev/null || fail "the race for $1"
}

# keep_racing races for one new card after another, until it is told that it has done enough.
keep_racing() {
	until [ -e "$work/enough" ]; do race "$(new_card "During the upgrade")"; done
}

step "Boot three hosts"
if [ -z "$root" ]; then
	root=$work/root
	debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus bookworm "$root" ${MIRROR:+"$MIRROR"} >/dev/null
fi
make_network
for node in "${nodes[@]}"; do boot "$node"; done
on n1 systemctl --version | sed 1q

step "Install the earlier release: the five commands"
for node in "${nodes[@]}"; do
	cp "$deb" "$work/$node/root/dibs.deb"
	cp "$earlier" "$work/$node/root/earlier.deb"
	on "$node" dpkg -i /root/earlier.deb >/dev/null
done
start_hub
on n1 dibs init --out /root/cluster n1=10.0.0.1 n2=10.0.0.2 n3=10.0.0.3 >/dev/null
cp "$work/n1/root/cluster/admin.token" "$work"
for node in "${nodes[@]}"; do
	cp "$work/n1/root/cluster/$node"/* "$work/$node/etc/dibs/"
	on "$node" systemctl enable --quiet --now dibs
done
on n1 dibs status --wait-healthy
is dibs on n1 stat -c %U "/proc/$(unit n1 MainPID)" || fail "dibs does not run as its own user"
on n1 systemd-analyze security --no-pager dibs | tail -1

step "Add the app and backups by a reload, and refuse a bad file"
printf '[backup]\ndir = "/var/backups/dibs"\n' >>"$work/app.toml"
for node in "${nodes[@]}"; do
	cat "$work/app.toml" >>"$work/$node/etc/dibs/dibs.toml"
	reload "$node"
done
echo 'colour = 1' >>"$work/n1/etc/dibs/dibs.toml"
if on n1 systemctl reload dibs 2>/dev/null; then fail "a bad file was reloaded"; fi
is active unit n1 ActiveState || fail "a bad file stopped the node"
sed -i '$d' "$work/n1/etc/dibs/dibs.toml"
eventually company POST /check
for node in "${nodes[@]}"; do eventually compgen -G "$work/$node/var/backups/dibs/*.backup"; done
on n2 dibs doctor

step "A rolling upgrade, and the raise of the format, under load"
card=$(new_card "Sent before the upgrade")
keep_racing &
racing=$!
servers+=("$racing")
for node in "${nodes[@]}"; do
	pid=$(unit "$node" MainPID)
	on "$node" dpkg -i /root/dibs.deb >/dev/null
	is "$pid" unit "$node" MainPID || fail "the package restarted $node by itself"
	on "$node" systemctl restart dibs
	healthy "$node"
done
on n1 dibs member raise-format
touch "$work/enough"
wait "$racing" || fail "the races during the upgrade"
kill -HUP "$(cat "$work/nginx.pid")" # The package has brought a new sample.
on n2 dibs doctor

step "A claim through nginx, on a card of the earlier release"
race "$card"
eventually is 0 company GET "/copies/$card"

step "A claim while the leader stops"
card=$(new_card "Leader stops")
was=$(leader)
on "$was" systemctl stop dibs &
race "$card"
wait $!
is success unit "$was" Result || fail "$was did not stop cleanly"
on "$was" systemctl start dibs
healthy
if is "$was" leader; then fail "$was still leads"; fi

step "A claim just after the leader is killed; systemd starts it again"
card=$(new_card "Leader dies")
was=$(leader)
on "$was" systemctl kill --signal KILL dibs
race "$card"
eventually is active unit "$was" ActiveState
healthy

step "A claim while the leader is frozen; the watchdog starts it again"
card=$(new_card "Leader freezes")
was=$(leader)
frozen=$(unit "$was" MainPID)
on "$was" systemctl kill --signal STOP dibs
race "$card"
eventually on "$was" sh -c "[ ! -e /proc/$frozen ] && systemctl is-active dibs"
on "$was" journalctl -u dibs -o cat --no-pager | grep 'Watchdog timeout'
healthy

step "A claim while the leader is unplugged"
card=$(new_card "Leader unplugged")
was=$(leader)
ip -n "$id-hub" link set "$was" down
race "$card"
ip -n "$id-hub" link set "$was" up
healthy

step "Renew the certificates"
on n1 dibs init --out /root/cluster --renew
for node in "${nodes[@]}"; do
	cp "$work/n1/root/cluster/$node"/node.{crt,key} "$work/$node/etc/dibs/"
	reload "$node"
done

step "Move to a new authority"
on n1 dibs init --out /root/cluster2 n1=10.0.0.1 n2=10.0.0.2 n3=10.0.0.3 >/dev/null
new=$work/n1/root/cluster2
for node in "${nodes[@]}"; do cat "$new/ca.crt" >>"$work/$node/etc/dibs/ca.crt"; reload "$node"; done
for node in "${nodes[@]}"; do cp "$new/$node"/node.{crt,key} "$work/$node/etc/dibs/"; reload "$node"; done
for node in "${nodes[@]}"; do cp "$new/ca.crt" "$work/$node/etc/dibs/"; reload "$node"; done
for node in "${nodes[@]}"; do on "$node" systemctl restart dibs; healthy "$node"; done

step "Rotate the admin token"
for node in "${nodes[@]}"; do
	mv "$work/$node"/etc/dibs/{admin,old}.token
	cp "$new/admin.token" "$work/$node/etc/dibs/"
	sed -i '1i previous_admin_token_file = "old.token"' "$work/$node/etc/dibs/dibs.toml"
	reload "$node"
done
client status >/dev/null
for node in "${nodes[@]}"; do sed -i 1d "$work/$node/etc/dibs/dibs.toml"; reload "$node"; done
if client status >/dev/null 2>&1; then fail "the old token still works"; fi
cp "$new/admin.token" "$work"

step "Move the lead, remove a member and take it back"
on n1 dibs member transfer n2 >/dev/null
eventually is n2 leader
on n1 dibs member remove n3 >/dev/null
eventually is "n1 n2" members
on n1 dibs member add 10.0.0.3:8472 >/dev/null
eventually is "n1 n2 n3" members
healthy

step "A backup and a restore through nginx"
client backup --out "$work/dibs.backup"
is "$(wc -l <"$work/cards")" jq .cards.stored < <(client backup verify --json "$work/dibs.backup") || fail "the backup does not hold every card"
client restore --force "$work/dibs.backup" </dev/null
eventually paused
on n1 dibs queue jobs
on n1 dibs queue resume --all

step "Scheduled backups in another folder"
on n1 install -d -o dibs /srv/backups
on n1 mkdir /etc/systemd/system/dibs.service.d
printf '[Service]\nReadWritePaths=/srv/backups\n' >"$work/n1/etc/systemd/system/dibs.service.d/override.conf"
sed -i 's|/var/backups/dibs|/srv/backups|' "$work/n1/etc/dibs/dibs.toml"
on n1 sh -c 'systemctl daemon-reload && systemctl restart dibs'
eventually compgen -G "$work/n1/srv/backups/*.backup"
healthy

step "A damaged data file, mended by the command in the log"
on n2 systemctl stop dibs
dd if=/dev/urandom of="$work/n2/var/lib/dibs/dibs.db" bs=64k count=1 conv=notrunc status=none
if on n2 systemctl start dibs 2>/dev/null; then fail "n2 started on a damaged file"; fi
is failed unit n2 ActiveState || fail "systemd keeps restarting n2"
eventually on n2 sh -c "journalctl -u dibs -o cat | grep '^ *mv '"
mend=$(cat "$work/last")
echo "$mend"
on n2 sh -c "$mend && systemctl start dibs"
healthy n2

step "Recover from one survivor"
on n2 systemctl stop dibs
if on n2 dibs recover; then fail "n2 recovered beside a working majority"; fi
for node in n1 n3; do on "$node" systemctl stop dibs; done
on n2 dibs recover </dev/null
on n2 systemctl start dibs
for node in n1 n3; do on "$node" sh -c 'mv /var/lib/dibs /var/lib/dibs.old && systemctl start dibs'; done
for node in "${nodes[@]}"; do healthy "$node"; done
eventually is "n1 n2 n3" members
eventually paused
on n1 dibs queue resume --all
race "$(new_card "After the recovery")"

step "Remove the package, and install the tarball in its place"
on n3 dpkg --remove dibs >/dev/null
is inactive unit n3 ActiveState || fail "n3 still runs"
[ -s "$work/n3/var/lib/dibs/dibs.db" ] || fail "the data went with the package"
tar -C "$work/n3/root" --strip-components=1 -xzf "${deb%.deb}.tar.gz"
on n3 sh -c 'cd /root && install dibs /usr/bin/ && install -m 644 deploy/dibs.service /etc/systemd/system/ && sh deploy/package/postinstall.sh'
on n3 systemctl enable --quiet --now dibs
healthy n3

step "PASSED in $SECONDS s"
