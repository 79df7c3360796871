# shellcheck shell=bash
# The state directory, and what every script that uses it needs.

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints the conda-forge installer to use. Fails if there is none.
installer() {
  local tool
  for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    command -v "$tool" && return
  done
  return 1
}

# Prints the random secret kept under NAME, making it on first use.
secret() {
  local file=$state/secrets/$1
  if [[ ! -e $file ]]; then
    od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$file.$$"
    # A link never replaces a file, so racing callers agree on one value.
    ln "$file.$$" "$file" 2>/dev/null || true
    rm "$file.$$"
  fi
  cat "$file"
}

# wait_until SECONDS COMMAND...
wait_until() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

# Under root, the search server runs as nobody and has to reach its files.
umask 022

state=${ROWRELAY_HOME:-/var/tmp/rowrelay-$UID}
state=${state%/}
[[ $state == /* ]] || state=$PWD/$state
[[ $state != *[[:space:]]* ]] || die "the servers cannot run from a path with spaces; change ROWRELAY_HOME"
mkdir -p "$state"
# We run programs from here, and anyone could have made this name in /var/tmp first.
[[ -O $state && -n $(find "$state" -prune -user "$UID") ]] ||
  die "$state belongs to another user; set ROWRELAY_HOME to a directory of your own"
mkdir -p "$state"/{logs,run,secrets}
chmod 700 "$state"/{logs,run,secrets}
