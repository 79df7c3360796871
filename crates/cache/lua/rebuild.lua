-- Starts a new generation, with its counts withheld.
-- ARGV[3]: the generation that the caller saw. Then the new fields of meta.
-- Of several callers that saw the same one, the first wins. Returns the current generation.

if (redis.call('HGET', meta, 'generation') or '') == ARGV[3] then
  withhold()
  redis.call('HDEL', meta, 'recounted', 'unsound')
  redis.call('HSET', meta, unpack(ARGV, 4))
end
return redis.call('HGET', meta, 'generation')
