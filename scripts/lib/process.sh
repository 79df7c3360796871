# shellcheck shell=bash disable=SC2154 # state.sh sets $state
# Detached processes by name: run/NAME.pid says which one, logs/NAME.log has its output.

# Prints what tells a live process from any later one with its pid: the boot and the start time.
identity() {
  local stat fields
  { stat=$(<"/proc/$1/stat"); } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  # A zombie holds its ports and file locks until its last thread has gone.
  [[ ${fields[0]:-Z} != [ZX] || ${fields[17]:-0} -gt 1 ]] || return 1
  echo "$(</proc/sys/kernel/random/boot_id)/${fields[19]}"
}

# Prints the pid of NAME. Fails unless the very process that we started is alive.
pid_of() {
  local pid recorded
  read -r pid recorded 2>/dev/null <"$state/run/$1.pid" || return 1
  [[ -n $recorded && $(identity "$pid") == "$recorded" ]] && echo "$pid"
}

running() { pid_of "$1" >/dev/null; }

gone() { ! running "$1"; }

# spawn NAME COMMAND...: the command must stay in the foreground, and exec any wrapper away.
spawn() {
  local name=$1
  shift
  (
    # An inherited descriptor would keep our lock, or the caller's pipe, open for good.
    for path in "/proc/$BASHPID/fd/"*; do
      fd=${path##*/}
      ((fd <= 2)) || exec {fd}>&-
    done
    exec setsid "$@"
  ) </dev/null >>"$state/logs/$name.log" 2>&1 &
  track "$name" $!
  disown
}

# track NAME PID: from now on, NAME is this process.
track() { echo "$2 $(identity "$2")" >"$state/run/$1.pid"; }

# halt NAME SIGNAL: returns once the process is gone, with SIGKILL if it takes over 30 s.
halt() {
  local pid
  pid=$(pid_of "$1") || return 0
  kill "-$2" "$pid" 2>/dev/null || true
  # A frozen process acts on SIGTERM only once it runs again.
  kill -CONT "$pid" 2>/dev/null || true
  if ! wait_until 30 gone "$1"; then
    kill -KILL "$pid" 2>/dev/null || true
    wait_until 30 gone "$1" || die "$1 (pid $pid) survived SIGKILL"
  fi
  rm -f "$state/run/$1.pid"
}

# die_with_log NAME PROBLEM
die_with_log() {
  tail -n 30 "$state/logs/$1.log" >&2
  die "$1 $2; the lines above end $state/logs/$1.log"
}

# await NAME CHECK...: waits for the check to pass, and gives up at once if the process exits.
await() {
  local name=$1 limit=180
  local deadline=$((SECONDS + limit))
  shift
  until "$@" >/dev/null 2>&1; do
    running "$name" || die_with_log "$name" "exited"
    ((SECONDS < deadline)) || die_with_log "$name" "was not ready in $limit s"
    sleep 0.2
  done
}

listening() {
  grep -Eqs ":$(printf %04X "$1") 0+:0000 0A " /proc/net/tcp /proc/net/tcp6
}

# Without this, someone else's server could pass our readiness check and get our writes.
require_free_port() {
  ! listening "$1" || die "port $1 is taken by a process that was not started from $state; stop it first"
}
