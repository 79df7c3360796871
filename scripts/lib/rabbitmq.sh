# shellcheck shell=bash disable=SC2154 # scripts/servers sets the stack's variables

# Sets $erlang: the environment in which the broker and its client find each other.
rabbitmq_environment() {
  local dir=$data/rabbitmq
  erlang=(
    "${isolated[@]}"
    HOME="$dir"
    ERL_CRASH_DUMP="$dir/erl_crash.dump"
    ERL_AFLAGS="-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none"
    ERL_EPMD_ADDRESS=127.0.0.1
    ERL_EPMD_PORT="${port[epmd]}"
    RABBITMQ_NODENAME="rowrelay-$stack@localhost"
    RABBITMQ_DIST_PORT="${port[distribution]}"
    RABBITMQ_CTL_DIST_PORT_MIN="${port[rabbitmqctl]}"
    RABBITMQ_CTL_DIST_PORT_MAX="$((port[rabbitmqctl] + 9))"
    RABBITMQ_CONF_ENV_FILE="$dir/rabbitmq-env.conf"
    RABBITMQ_CONFIG_FILE="$dir/rabbitmq.conf"
    RABBITMQ_ENABLED_PLUGINS_FILE="$dir/enabled_plugins"
    RABBITMQ_MNESIA_BASE="$dir/data"
    RABBITMQ_LOG_BASE="$dir"
    RABBITMQ_LOGS=-
    # Schedulers pinned to cores could not move out of the other servers' way.
    RABBITMQ_SCHEDULER_BIND_TYPE=u
  )
}

rabbitmq_client() {
  rabbitmq_environment
  "${erlang[@]}" "$prefix/lib/rabbitmq/sbin/rabbitmqctl" "$@"
}

rabbitmq_start() {
  local dir=$1
  rabbitmq_environment
  echo "listeners.tcp.1 = 127.0.0.1:${port[rabbitmq]}" >"$dir/rabbitmq.conf"
  echo '[].' >"$dir/enabled_plugins"

  # Left to Erlang, the port mapper would be a daemon whose pid we never learn.
  if gone "$stack-epmd"; then
    require_free_port "${port[epmd]}"
    spawn "$stack-epmd" "${erlang[@]}" "$prefix/bin/epmd"
  fi
  await "$stack-epmd" listening "${port[epmd]}"

  # ALLOW_INPUT makes the launcher exec the VM, so that our pid is the broker's and not a shell's.
  spawn "$stack-rabbitmq" "${erlang[@]}" RABBITMQ_ALLOW_INPUT=1 \
    "$prefix/lib/rabbitmq/sbin/rabbitmq-server" -noinput +B i
}

# The broker answers the protocol header with a method frame (type 1) only when it has booted.
rabbitmq_ready() (
  exec 3<>"/dev/tcp/127.0.0.1/${port[rabbitmq]}" &&
    printf 'AMQP\x00\x00\x09\x01' >&3 &&
    read -r -n 1 -t 2 -u 3 frame &&
    [[ $frame == $'\x01' ]]
)
