-- Begins a take-over: until counts are next published, any entry that fits the cache's names may be replaced.
-- The generation ends here, so that only a reconcile which starts later can publish them.
-- From ARGV[3]: the fields of meta that claim those names.

redis.call('HDEL', meta, 'generation', 'shape', 'may_evict', 'versions_lost')
withhold()
redis.call('HSET', meta, 'taking_over', 1, unpack(ARGV, 3))
