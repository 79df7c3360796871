-- Begins a take-over: until counts are next published, any hash under the prefix may be replaced.
-- The generation ends here, so that only a reconcile which starts later can publish them.

redis.call('HDEL', meta, 'generation', 'shape', 'may_evict', 'versions_lost')
withhold()
redis.call('HSET', meta, 'owns_rows', 1, 'taking_over', 1)
