# shellcheck shell=bash disable=SC2154 # scripts/servers sets the stack's variables
# The search server: OpenSearch, or Elasticsearch, which is configured and started in the same way.

search_home() {
  case $search_product in
    opensearch) echo "$prefix/libexec/opensearch" ;;
    elasticsearch) echo "$state/$search_packages/elasticsearch" ;;
  esac
}

# search_configure DIR HTTP_PORT TRANSPORT_PORT
search_configure() {
  local dir=$1
  mkdir -p "$dir"/{config,data,logs,tmp}
  # The packaged options write GC logs and dumps into the installation, which stacks share.
  grep -Ev 'logs/|HeapDump|-Xlog:' "$(search_home)/config/jvm.options" >"$dir/config/jvm.options"
  cat >"$dir/config/log4j2.properties" <<END
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%p][%c{1.}] %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
END
  cat >"$dir/config/$search_product.yml" <<END
cluster.name: rowrelay-$stack
cluster.routing.allocation.disk.threshold_enabled: false
discovery.type: single-node
network.host: 127.0.0.1
http.port: $2
transport.port: $3
path.data: $dir/data
path.logs: $dir/logs
END
}

# search_command DIR HEAP: sets $search to the command that runs a program of the search server.
search_command() {
  local dir=$1 options="-Xms$2 -Xmx$2" user=()
  # These start again and again, and with the quick compiler alone that takes less work.
  [[ $stack != chaos && $stack != test && $dir != */secured && $dir != */own ]] || options+=" -XX:TieredStopAtLevel=1"
  if ((UID == 0)); then
    [[ -e $dir/configured ]] || chown -hR nobody "$dir"
    user=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
    "${user[@]}" test -x "$(search_home)/bin/$search_product" ||
      die "the search server refuses root, and the user nobody cannot reach $state; change ROWRELAY_HOME"
  fi
  search=("${user[@]}" "${isolated[@]}")
  case $search_product in
    opensearch)
      search+=(JAVA_HOME="$prefix/lib/jvm" OPENSEARCH_JAVA_OPTS="$options")
      search+=(OPENSEARCH_PATH_CONF="$dir/config" OPENSEARCH_TMPDIR="$dir/tmp")
      ;;
    elasticsearch)
      search+=(ES_JAVA_HOME="$(search_home)/jdk" ES_JAVA_OPTS="$options")
      search+=(ES_PATH_CONF="$dir/config" ES_TMPDIR="$dir/tmp")
      ;;
  esac
}

# search_spawn SERVER DIR
search_spawn() {
  local name=$stack-$1 pid_file=$2/tmp/pid
  touch "$2/configured"
  rm -f "$pid_file"
  spawn "$name" "${search[@]}" "$(search_home)/bin/$search_product" --pidfile "$pid_file"
  # Elasticsearch 8 is a child of its launcher, and a kill or a freeze must strike the server itself.
  await "$name" test -s "$pid_file"
  track "$name" "$(<"$pid_file")"
}

search_start() {
  local dir=$1 heap=1g
  [[ $stack != bench ]] || heap=2g
  # OpenSearch's package leaves out this empty directory, and the server insists on it.
  mkdir -p "$(search_home)/plugins"
  if [[ ! -e $dir/configured ]]; then
    search_configure "$dir" "${port[search]}" "${port[transport]}"
    ! elasticsearch_has_security || echo "xpack.security.enabled: false" >>"$dir/config/elasticsearch.yml"
  fi
  search_command "$dir" "$heap"
  search_spawn search "$dir"
}

# search_run DIR HTTP_PORT TRANSPORT_PORT [SETTING...]: for a test that needs settings of its own.
search_run() {
  local dir=$1
  search_configure "$dir" "$2" "$3"
  ! elasticsearch_has_security || echo "xpack.security.enabled: false" >>"$dir/config/elasticsearch.yml"
  printf '%s\n' "${@:4}" >>"$dir/config/$search_product.yml"
  search_command "$dir" 512m
  exec "${search[@]}" "$(search_home)/bin/$search_product"
}

# search_healthy URL [CURL_OPTION...]: yellow means that every primary shard has recovered.
search_healthy() {
  curl --fail --silent --noproxy '*' --max-time 3 "${@:2}" \
    "$1/_cluster/health?wait_for_status=yellow&timeout=1s"
}

search_ready() { search_healthy "http://127.0.0.1:${port[search]}"; }
