# The oldest Redis that Rowrelay supports, beside the default set's other servers.
redis:
  - redis-server=7.0
