# shellcheck shell=bash disable=SC2154 # scripts/servers sets the stack's variables
# Configures and joins the nodes of a Redis Cluster, or of a primary that sentinels watch.
# The caller starts each node in between, from DIR/PORT/redis.conf: a stack does, and so do tests.
#
# Every function works on the directory $deployment. If that holds ca.pem, server.pem and
# server.key, the nodes speak only TLS. They and this script log in as `operator`, so that a test
# may change or switch off the default user.

# node_configure PORT: the lines on standard input are added.
node_configure() {
  mkdir -p "$deployment/$1"
  {
    echo "bind 127.0.0.1"
    echo "dir \"$deployment/$1\""
    echo "user operator on nopass ~* &* +@all"
    if [[ -e $deployment/ca.pem ]]; then
      printf '%s\n' "port 0" "tls-port $1" "tls-replication yes" "tls-cluster yes" \
        "tls-auth-clients no" "tls-ca-cert-file \"$deployment/ca.pem\"" \
        "tls-cert-file \"$deployment/server.pem\"" "tls-key-file \"$deployment/server.key\""
    else
      echo "port $1"
    fi
    cat
  } >"$deployment/$1/redis.conf"
}

replication_settings() {
  printf '%s\n' 'save ""' "masteruser operator" "masterauth any" \
    "repl-diskless-sync-delay 0" "repl-ping-replica-period 1"
}

# node_call PORT WORD...: fails if the node answers with an error.
node_call() {
  local options=(-e --user operator --pass any --no-auth-warning)
  [[ ! -e $deployment/ca.pem ]] || options+=(--tls --cacert "$deployment/ca.pem")
  redis_client "$1" "${options[@]}" "${@:2}"
}

# node_says PATTERN PORT WORD...
node_says() { [[ $(node_call "${@:2}" 2>&1) =~ $1 ]]; }

node_await() {
  wait_until 60 node_says "$@" || die "Redis on port $2 did not answer '${*:3}' with '$1' in 60 s"
}

# cluster_configure TIMEOUT_MS PORT:BUS_PORT...
cluster_configure() {
  local node
  for node in "${@:2}"; do
    node_configure "${node%:*}" <<END
$(replication_settings)
cluster-enabled yes
cluster-port ${node#*:}
cluster-node-timeout $1
cluster-replica-validity-factor 0
cluster-allow-replica-migration no
END
  done
}

# cluster_join PORT:BUS_PORT...: the first three share the slots, and the next three follow them.
cluster_join() {
  local nodes=("$@") ports=("${@%:*}") index other id
  for index in "${!ports[@]}"; do
    node_call "${ports[index]}" cluster set-config-epoch $((index + 1))
    ((index >= 3)) || node_call "${ports[index]}" cluster addslotsrange \
      $((index * 16384 / 3)) $(((index + 1) * 16384 / 3 - 1))
    # Gossip would introduce them too, but it takes seconds.
    for other in "${nodes[@]:0:index}"; do
      node_call "${ports[index]}" cluster meet 127.0.0.1 "${other%:*}" "${other#*:}"
    done
  done >/dev/null
  for index in "${!ports[@]}"; do
    ((index >= 3)) || continue
    id=$(node_call "${ports[index - 3]}" cluster myid)
    node_await '^OK' "${ports[index]}" cluster replicate "$id"
  done
  cluster_await "$@"
}

# cluster_await PORT:BUS_PORT...: until every node serves, and knows every replica as one.
cluster_await() {
  local node replicas='' index
  for ((index = 3; index < $#; index++)); do
    replicas+='slave .*'
  done
  for node in "${@%:*}"; do
    node_await cluster_state:ok "$node" cluster info
    node_await "$replicas." "$node" cluster nodes
    node_await 'role:master|master_link_status:up' "$node" info replication
  done
}

# sentinel_configure TIMEOUT_MS PRIMARY_PORT REPLICA_PORT SENTINEL_PORT...
sentinel_configure() {
  local timeout=$1 primary=$2 replica=$3 sentinel other
  shift 3
  replication_settings | node_configure "$primary"
  { replication_settings && echo "replicaof 127.0.0.1 $primary"; } | node_configure "$replica"
  for sentinel; do
    {
      printf 'sentinel myid %040d\n' "$sentinel"
      printf 'sentinel %s\n' "monitor main 127.0.0.1 $primary 2" \
        "down-after-milliseconds main $timeout" "failover-timeout main $((timeout * 3))" \
        "auth-user main operator" "auth-pass main any" "sentinel-user operator" "sentinel-pass any" \
        "known-replica main 127.0.0.1 $replica"
      for other; do
        ((other == sentinel)) ||
          printf 'sentinel known-sentinel main 127.0.0.1 %d %040d\n' "$other" "$other"
      done
    } | node_configure "$sentinel"
  done
}

# sentinel_join PRIMARY_PORT REPLICA_PORT SENTINEL_PORT...: until a failover would succeed.
sentinel_join() {
  local node
  for node in "${@:3}"; do
    # By default, a primary that comes back stays one for 8 s, and a thawed sentinel idles for 30 s.
    node_call "$node" sentinel debug publish-period 500 info-period 1000 tilt-period 1000 >/dev/null
  done
  for node in "${@:3}"; do
    node_await '^OK 3' "$node" sentinel ckquorum main
    node_await 'master-link-status.ok' "$node" sentinel replicas main
  done
}
