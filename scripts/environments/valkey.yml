# Valkey in Redis's place, beside the default set's other servers.
redis:
  - valkey-server=9
