# shellcheck shell=bash disable=SC2154 # scripts/servers sets the stack's variables

# redis_spawn NAME ARGUMENT...: starts a server that holds data.
redis_spawn() {
  local name=$1 options=("${@:2}")
  [[ $stack == demo ]] || options+=(--save '')
  # Whatever a killed Redis forgot would hide what Rowrelay had lost.
  [[ $stack != chaos ]] || options+=(--appendonly yes --appendfsync always)
  spawn "$name" "${isolated[@]}" "$redis_prefix/bin/redis-server" "${options[@]}"
}

# redis_client PORT ARGUMENT...
redis_client() {
  timeout 10 "${isolated[@]}" "$redis_prefix/bin/redis-cli" -h 127.0.0.1 -p "$@"
}

redis_start() { redis_spawn "$stack-redis" --bind 127.0.0.1 --port "${port[redis]}" --dir "$1"; }

redis_ready() { [[ $(redis_client "${port[redis]}" ping) == PONG ]]; }
