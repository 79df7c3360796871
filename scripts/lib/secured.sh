# shellcheck shell=bash disable=SC2154 # scripts/servers sets the stack's variables
# A second Elasticsearch, which asks for a user or an API key and speaks only TLS.

# Its certificate comes from a CA of its own, as on a new installation of Elasticsearch 8.
secured_certify() (
  cd "$1" || exit
  request=("$prefix/bin/openssl" req -config /dev/null -x509 -days 3650 -nodes -newkey rsa:2048)
  "${request[@]}" -subj /CN=ca -keyout ca.key -out ca.pem -addext basicConstraints=critical,CA:TRUE &&
    "${request[@]}" -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
      -addext subjectAltName=IP:127.0.0.1
)

secured_start() {
  local dir=$1 log=$state/logs/$stack-secured.log
  elasticsearch_has_security ||
    die "this set's search server has no security; use ROWRELAY_SERVERS=elasticsearch-7.17 or elasticsearch-8.19"
  if [[ ! -e $dir/configured ]]; then
    search_configure "$dir" "${port[secured]}" "${port[secured_transport]}"
    secured_certify "$dir/config" >>"$log" 2>&1 || die_with_log "$stack-secured" "got no certificate"
    cat >>"$dir/config/elasticsearch.yml" <<END
xpack.security.enabled: true
xpack.security.http.ssl.enabled: true
xpack.security.http.ssl.key: server.key
xpack.security.http.ssl.certificate: server.pem
END
  fi
  search_command "$dir" 512m
  if [[ ! -e $dir/configured ]]; then
    secret search | "${search[@]}" "$(search_home)/bin/elasticsearch-keystore" add --stdin --force \
      bootstrap.password >>"$log" 2>&1 || die_with_log "$stack-secured" "got no password"
  fi
  search_spawn secured "$dir"
}

secured_ready() {
  search_healthy "https://127.0.0.1:${port[secured]}" \
    --cacert "$(data_of secured)/config/ca.pem" --config - <<<"user = elastic:$(secret search)"
}
