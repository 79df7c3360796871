-- One short step of giving each inline entry a record of its name, as a placed entry has.
-- ARGV[3] and ARGV[4]: the first and last bucket that are declared. ARGV[5]: the number of buckets.
-- Returns the bucket to go on from.

local unconverted, buckets = redis.call('HGET', meta, 'unconverted'), tonumber(ARGV[5])
if not unconverted then return buckets end
local next_bucket = step('versions:', tonumber(unconverted) or 0, STEP_ROWS / 2, function(bucket)
  local versions, names = bookkeeping .. 'versions:' .. bucket, bookkeeping .. 'names:v1:' .. bucket
  local words = redis.call('HGETALL', versions)
  for at = 1, #words, 2 do
    local version, mark, groups = split(words[at + 1])
    if TYPES[mark] then
      local digits = string.format('%.0f', version)
      redis.call('HSET', names, words[at], digits .. mark)
      redis.call('HSET', versions, words[at], digits .. PLACED .. groups)
    end
  end
  return #words / 2
end)
if next_bucket == buckets then
  redis.call('HDEL', meta, 'unconverted')
else
  redis.call('HSET', meta, 'unconverted', next_bucket)
end
return next_bucket
