# shellcheck shell=bash disable=SC2154 # scripts/servers sets the stack's variables
# A stack's `redis-cluster` and `redis-sentinel`. Node N of one is the server of that name plus -N.

# select_deployment SERVER: sets $kind, $deployment, and the ports of all nodes in $nodes.
select_deployment() {
  local name=${1%-[1-6]} number
  kind=${name#redis-} deployment=$(data_of "$name") nodes=()
  if [[ $kind == cluster ]]; then
    for number in 1 2 3 4 5 6; do
      nodes+=("$((base + 20 + number)):$((base + 50 + number))")
    done
  else
    nodes=($((base + 81)) $((base + 82)) $((base + 83)) $((base + 84)) $((base + 85)))
  fi
}

# Prints the numbers of the nodes that SERVER stands for.
node_numbers() {
  if [[ $1 == *-[1-6] ]]; then echo "${1##*-}"; else seq "${#nodes[@]}"; fi
}

node_up() {
  local name=$stack-redis-$kind-$1 node=${nodes[$1 - 1]}
  local config=$deployment/${node%:*}/redis.conf
  if gone "$name"; then
    require_free_port "${node%:*}"
    require_free_port "${node#*:}"
    if [[ $kind == sentinel ]] && (($1 > 2)); then
      spawn "$name" "${isolated[@]}" "$redis_prefix/bin/redis-server" "$config" --sentinel
    else
      redis_spawn "$name" "$config"
    fi
  fi
  await "$name" node_says PONG "${node%:*}" ping
}

deployment_up() {
  local whole=${1%-[1-6]} number timeout=15000
  # Elsewhere, a busy machine must not cause a failover.
  [[ $stack != chaos ]] || timeout=2000
  select_deployment "$1"
  # Package sets share the stack's ports, so one started from another set has to make way.
  if [[ $(cat "$state/run/$stack-$whole.packages" 2>/dev/null) != "$(packages_of "$whole")" ]]; then
    deployment_halt "$whole" TERM
    packages_of "$whole" >"$state/run/$stack-$whole.packages"
  fi
  if [[ ! -e $deployment/joined ]]; then
    set -- "$whole"
    deployment_wipe "$whole"
    mkdir -p "$deployment"
    chmod 700 "$deployment"
    "${kind}_configure" "$timeout" "${nodes[@]}"
  fi
  for number in $(node_numbers "$1"); do
    node_up "$number"
  done
  # One node is started while others may be down, so nothing more can be waited for.
  [[ $1 == "$whole" ]] || return 0
  if [[ $kind == cluster && -e $deployment/joined ]]; then
    cluster_await "${nodes[@]}"
  else
    "${kind}_join" "${nodes[@]}"
  fi
  touch "$deployment/joined"
}

# deployment_halt SERVER SIGNAL
deployment_halt() {
  local number
  select_deployment "$1"
  # Sentinels and replicas go first, so that nothing fails over.
  for number in $(node_numbers "$1" | tac); do
    halt "$stack-redis-$kind-$number" "$2"
  done
}

deployment_down() { deployment_halt "$1" TERM; }

deployment_kill() { deployment_halt "$1" KILL; }

deployment_wipe() {
  [[ $1 != *-[1-6] ]] || die "one node cannot be wiped; wipe ${1%-[1-6]}"
  deployment_kill "$1"
  rm -rf "$deployment" "$state/logs/$stack-$1"-?.log
}

deployment_ports() {
  select_deployment "$1"
  printf '%s\n' "${nodes[@]%:*}"
}

deployment_url() {
  local hosts
  select_deployment "$1"
  if [[ $kind == cluster ]]; then
    printf -v hosts '127.0.0.1:%s,' "${nodes[@]%:*}"
    echo "redis+cluster://${hosts%,}"
  else
    printf -v hosts '127.0.0.1:%s,' "${nodes[@]:2}"
    echo "redis+sentinel://${hosts%,}/main"
  fi
}
