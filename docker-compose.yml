# The hotel demo. `scripts/compose` runs this file with a generated ROWRELAY_TOKEN.
# The servers have well-known passwords or none, so every port is published on loopback only.
name: rowrelay

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 12
  start_period: 2m

services:
  mysql:
    image: mysql:8.4
    command:
      - --gtid-mode=ON
      - --enforce-gtid-consistency=ON
      - --binlog-row-metadata=FULL
      - --max-connections=1000
    environment:
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
      MYSQL_DATABASE: rowrelay
      MYSQL_USER: rowrelay
      MYSQL_PASSWORD: rowrelay
    ports: ["127.0.0.1:21101:3306"]
    volumes: ["mysql:/var/lib/mysql"]
    healthcheck:
      <<: *health
      # Over TCP, because the image's temporary first-start server already answers on the socket.
      test: [CMD, mysql, -h127.0.0.1, -urowrelay, -prowrelay, -e, SELECT 1, rowrelay]

  rabbitmq:
    image: rabbitmq:4.2
    # The data directory is named after the host, so a random name would lose the queues.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: rowrelay
      RABBITMQ_DEFAULT_PASS: rowrelay
    ports: ["127.0.0.1:21102:5672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      <<: *health
      # Not rabbitmq-diagnostics: run early as root, it makes a cookie that the broker cannot read.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5672"]

  redis:
    image: redis:8
    ports: ["127.0.0.1:21103:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  elasticsearch:
    image: elasticsearch:9.1.3
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      cluster.routing.allocation.disk.threshold_enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    ports: ["127.0.0.1:21104:9200"]
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]

  rowrelay:
    build:
      context: .
      args: { PROFILE: demo }
    entrypoint: [sh, -ec]
    command:
      - |
        rowrelay init --example hotel > rowrelay.toml
        rowrelay migrate
        exec rowrelay run
    environment:
      DATABASE_URL: mysql://rowrelay:rowrelay@mysql:3306/rowrelay
      AMQP_URL: amqp://rowrelay:rowrelay@rabbitmq:5672/%2f
      ELASTICSEARCH_URL: http://elasticsearch:9200
      REDIS_URL: redis://redis:6379
      # A published port cannot reach the container's loopback, and elsewhere the API needs a token.
      ROWRELAY_HOTEL_LISTEN: 0.0.0.0:8099,0.0.0.0:8089
      ROWRELAY_CONSOLE_LISTEN: 0.0.0.0:8098
      ROWRELAY_TOKEN: ${ROWRELAY_TOKEN:?set it to a secret of your own, or use scripts/compose}
    ports: ["127.0.0.1:8099:8099", "127.0.0.1:8089:8089", "127.0.0.1:8098:8098"]
    depends_on:
      mysql: { condition: service_healthy }
      rabbitmq: { condition: service_healthy }
      redis: { condition: service_healthy }
      elasticsearch: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8098/readyz"]

volumes:
  mysql:
  rabbitmq:
  redis:
  elasticsearch:
