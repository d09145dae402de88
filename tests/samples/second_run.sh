#!/usr/bin/env bash
# usage: second_run.sh COMMAND [ARGUMENT...]
# Runs a command twice with a new kernel cache. The second run must compile nothing and start no compiler.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
fail() {
  echo "$*" >&2
  exit 1
}

cat >"$scratch/cc" <<WRAPPER
#!/bin/sh
touch "$scratch/started"
exec "${SINTER_CC:-cc}" "\$@"
WRAPPER
chmod +x "$scratch/cc"
export SINTER_CC=$scratch/cc SINTER_CACHE_DIR=$scratch/cache

# NVRTC runs inside the process, but whatever it compiles is published as a new file.
entries() { find "$SINTER_CACHE_DIR" -type f -printf '%f %i\n' | sort; }

"$@"
first=$(entries)
[[ -n $first ]] || fail "The first run cached no kernel."
[[ $SINTER_DEVICE != cpu || -e $scratch/started ]] || fail "The first run did not start SINTER_CC."
rm -f "$scratch/started"

"$@" >/dev/null
[[ ! -e $scratch/started ]] || fail "The second run started the compiler."
[[ $(entries) == "$first" ]] || fail "The second run compiled a kernel."
