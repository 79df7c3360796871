-- Starts a new generation, with its counts withheld.
-- ARGV[3]: the generation that the caller saw. Then the new fields of meta.
-- Of several callers that saw the same one, the first wins. Returns the current generation.

if (redis.call('HGET', meta, 'generation') or '') == ARGV[3] then
  withhold()
  -- A script that was cut short may have changed versions and not the tally.
  if redis.call('HEXISTS', meta, 'unsound') == 1 then redis.call('HSET', meta, 'tally_unsound', 1) end
  redis.call('HDEL', meta, 'recounted', 'unsound', 'may_evict', 'versions_lost')
  redis.call('HSET', meta, unpack(ARGV, 4))
end
return redis.call('HGET', meta, 'generation')
