-- Starts a new generation, with its counts withheld.
-- ARGV[3]: the generation that the caller saw. ARGV[4]: 1 if entries are to be placed.
-- ARGV[5]: 1 if they are only invalidated. Then the new fields of meta.
-- Of several callers that saw the same one, the first wins. Returns the current generation.

local generation, unsound, placed, owns_rows =
  unpack(redis.call('HMGET', meta, 'generation', 'unsound', 'placed', 'owns_rows'))
if (generation or '') == ARGV[3] then
  withhold()
  -- A script that was cut short may have changed versions and not the tally.
  if unsound then redis.call('HSET', meta, 'tally_unsound', 1) end
  if ARGV[4] == '1' and not placed then
    if owns_rows and not is_cluster then redis.call('HSET', meta, 'unconverted', 0) end
    redis.call('HSET', meta, 'placed', 1)
  end
  if ARGV[5] ~= '1' then redis.call('UNLINK', invalidating, left) end
  for _, name in ipairs(redis.call('ZRANGE', left, 0, -1)) do redis.call('ZADD', invalidating, 'NX', 0, name) end
  redis.call('HDEL', meta, 'recounted', 'unsound', 'may_evict', 'versions_lost', 'disowning')
  redis.call('HSET', meta, unpack(ARGV, 6))
  -- If meta was lost, only now is it known which groups may be published.
  withhold()
end
return redis.call('HGET', meta, 'generation')
