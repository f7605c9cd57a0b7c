# What .ci/run and .ci/long share. Both install the programs that their tests
# need, so they want Debian and root.
set -euo pipefail
cd "$(dirname "$0")/.."

lint_version=2.12.2
packages=(chromium fonts-wqy-microhei prometheus prometheus-alertmanager strace jq curl)

# On a new machine most of the time goes on compiling. Nothing here needs a
# debugger, and the linter includes go vet.
GOFLAGS="$(go env GOFLAGS) -gcflags=all=-dwarf=false -vet=off"
export GOFLAGS

scratch=$(mktemp -d)
declare -A running
trap 'for job in "${running[@]}"; do kill -- "-$job" 2>/dev/null || true; done; rm -rf "$scratch"' EXIT

# start NAME NICENESS COMMAND... runs a step in the background.
start() {
	set -m # a process group of its own, so that a failure elsewhere ends all of it
	(
		renice --priority "$2" --pid "$BASHPID" >/dev/null
		TIMEFORMAT="began at ${SECONDS}s, took %0Rs, and used %0U + %0Ss of processor time"
		time "${@:3}"
	) </dev/null >"$scratch/$1.log" 2>&1 &
	running[$1]=$!
	set +m
}

# finish NAME... waits for steps and shows their output. It fails if one did.
finish() {
	local name status=0
	for name; do
		wait "${running[$name]}" || { status=1; echo "FAILED" >>"$scratch/$name.log"; }
		unset "running[$name]"
		echo "== $name"
		cat "$scratch/$name.log"
	done
	return $status
}

install_tools() {
	quietly install_linter
	quietly install_packages
}

quietly() {
	"$@" >"$scratch/$1.out" 2>&1 || { cat "$scratch/$1.out"; return 1; }
}

install_linter() {
	# Building it takes minutes.
	if command -v micromamba >/dev/null; then
		micromamba create --yes --prefix "$scratch/lint" --channel conda-forge "golangci-lint=$lint_version" && return
	fi
	GOBIN=$scratch/lint/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
}

install_packages() {
	dpkg --status "${packages[@]}" >/dev/null 2>&1 && return
	export DEBIAN_FRONTEND=noninteractive
	# Runlevel 1 keeps the packages from starting their servers: tests start their own.
	apt-get update && RUNLEVEL=1 apt-get install --yes --no-install-recommends "${packages[@]}"
}

# compile ARGUMENT... compiles packages with their tests, and links nothing.
compile() {
	GOGC=400 go list -test -export "$@" >/dev/null
}

# Every test that runs dibs takes this one binary.
export DIBS_TEST_BINARY=$scratch/dibs
build_binary() {
	GOGC=400 go build -ldflags='-s -w' -o "$DIBS_TEST_BINARY" .
}

# Chromium raises its threads' priority if it may, and would then starve the nodes.
go_test() {
	setpriv --bounding-set -sys_nice go test "$@"
}

# lint MODULE
lint() {
	go -C "$1" mod tidy -diff
	(cd "$1" && GOGC=400 "$scratch/lint/bin/golangci-lint" run --allow-parallel-runners ./...)
}
