#!/bin/sh
# Runs the demonstration fleet against the sample API, from the binaries in bin/.
# Arguments go to `supervisor run`, and the exit status is its own.
set -eu

root=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
demo=$root/demo-data
api=
supervisor=

fail() {
	echo "run.sh: $1" >&2
	exit 1
}

finish() {
	[ -z "$api" ] || kill "$api" 2>/dev/null || true
	rm -f "$demo/address.$$"
}

stop() {
	[ -n "$supervisor" ] || exit 130
	kill "$supervisor" 2>/dev/null || true
}

for program in sampleapi supervisor; do
	[ -x "$root/bin/$program" ] || fail "bin/$program is missing; use make run, which builds it"
done
mkdir -p "$demo"
[ -w "$demo" ] || fail "$demo belongs to another user; remove it, or run as that user"

trap finish EXIT
trap stop HUP INT TERM

# Reading the pipe waits until the API listens, or has failed.
mkfifo "$demo/address.$$"
"$root/bin/sampleapi" >"$demo/address.$$" &
api=$!
read -r address <"$demo/address.$$" || fail "the sample API did not start"
rm -f "$demo/address.$$"
sed "s|@SAMPLE_API@|$address|" "$root/examples/demo/fleet.toml.in" >"$demo/fleet.toml"

# A shell handles signals only while it waits for a background job, and gives such
# a job no standard input unless told to.
exec 3<&0
"$root/bin/supervisor" run -f "$demo/fleet.toml" "$@" <&3 3<&- &
supervisor=$!
while :; do
	wait "$supervisor" && status=0 || status=$?
	# A signal ends the wait early.
	kill -0 "$supervisor" 2>/dev/null || exit "$status"
done
