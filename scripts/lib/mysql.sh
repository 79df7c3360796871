# shellcheck shell=bash disable=SC2154 # scripts/servers sets the stack's variables

# Only the demo holds data worth a password.
mysql_password() {
  [[ $stack != demo ]] || secret mysql
}

# The client reads the user's login file in spite of --no-defaults, unless it is given another.
mysql_client() {
  # Newer clients know `source` only when asked, and older ones do not know how to be asked.
  [[ $("$prefix/bin/mysql" --no-defaults --help) != *--commands* ]] || set -- --commands "$@"
  MYSQL_PWD=$(mysql_password) MYSQL_TEST_LOGIN_FILE=$data/none "$prefix/bin/mysql" --no-defaults \
    --host=127.0.0.1 --port="${port[mysql]}" --user=root --default-character-set=utf8mb4 "$@"
}

# Builds the data directory aside, so that an interrupted first start leaves no half of one.
mysql_initialize() {
  local dir=$1
  shift
  rm -rf "$dir/new"
  echo "ALTER USER root@localhost IDENTIFIED BY '$(mysql_password)';" >"$dir/init.sql"
  "$@" --initialize-insecure --datadir="$dir/new" --init-file="$dir/init.sql" \
    >>"$state/logs/$stack-mysql.log" 2>&1 || die_with_log "$stack-mysql" "could not initialize"
  rm "$dir/init.sql"
  mv "$dir/new" "$dir/data"
}

# MySQL makes itself a certificate, and MariaDB does not.
mariadb_initialize() {
  local dir=$1
  [[ $stack != demo ]] || die "the demo does not run on the MariaDB set, whose root has no password"
  rm -rf "$dir/new"
  {
    "${isolated[@]}" mariadb-install-db --no-defaults --datadir="$dir/new" &&
      "${isolated[@]}" openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=MariaDB \
        -keyout "$dir/key.pem" -out "$dir/cert.pem"
  } >>"$state/logs/$stack-mysql.log" 2>&1 || die_with_log "$stack-mysql" "could not initialize"
  mv "$dir/new" "$dir/data"
}

mysql_start() {
  local dir=$1
  local mysqld=("${isolated[@]}" "$prefix/bin/mysqld" --no-defaults --tmpdir="$dir")
  ((UID != 0)) || mysqld+=(--user=root)
  if [[ -e $prefix/bin/mariadb-install-db ]]; then
    [[ -d $dir/data ]] || mariadb_initialize "$dir"
    # MySQL's defaults, on which the tests' own statements rely.
    mysqld+=(--character-set-server=utf8mb4 --max-allowed-packet=64M)
    mysqld+=(--log-bin=binlog --binlog-format=ROW --binlog-row-metadata=FULL)
    mysqld+=(--ssl-key="$dir/key.pem" --ssl-cert="$dir/cert.pem")
  else
    [[ -d $dir/data ]] || mysql_initialize "$dir" "${mysqld[@]}"
    mysqld+=(--mysqlx=OFF --gtid-mode=ON --enforce-gtid-consistency=ON --binlog-row-metadata=FULL)
  fi

  case $stack in
    # Away from UTC, so that a test notices any value that is shifted on its way.
    # It syncs nothing, since a SIGKILL loses no write that has reached the kernel.
    test) mysqld+=(--default-time-zone=+08:00 --innodb-flush-method=nosync --innodb-doublewrite=OFF --sync-binlog=0) ;;
    bench) mysqld+=(--innodb-buffer-pool-size=1G) ;;
  esac
  # After a SIGKILL, the lock names a pid that another process may have by now.
  rm -f "$dir/data/mysql.sock" "$dir/data/mysql.sock.lock"
  # The socket is relative to the data directory, because its path is limited to 107 bytes.
  spawn "$stack-mysql" "${mysqld[@]}" --datadir="$dir/data" --socket=mysql.sock \
    --bind-address=127.0.0.1 --port="${port[mysql]}" --max-connections=1000
}

# Looks first, because CREATE DATABASE IF NOT EXISTS writes to the binlog every time.
mysql_ready() {
  mysql_client --connect-timeout=2 -e 'USE rowrelay' ||
    mysql_client --connect-timeout=2 -e 'CREATE DATABASE rowrelay'
}
