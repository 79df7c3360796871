-- One short step of counting the versions again, while changes go on being applied.
-- ARGV[3]: the generation. ARGV[4]: the number of buckets. ARGV[5]: 'publish' or 'compare'.
-- Returns nil until the last step. That one publishes the new counts, or returns each published
-- count that differs from them, as field, right size, published size.
-- If it finds that versions were lost, it notes that in meta and withholds the counts instead.

local STEP_ROWS, WINDOW = 2000, 256

local generation, recounted, count_by, keeps_rows =
  unpack(redis.call('HMGET', meta, 'generation', 'recounted', 'count_by', 'keeps_rows'))
if generation ~= ARGV[3] then return redis.error_reply('the cache was reset during a recount') end
write_even_if_full()
if not recounted then
  redis.call('UNLINK', recount)
  -- With an expiry, a key would vanish, or be evicted under a volatile-* policy.
  for _, key in ipairs({ meta, deleted, tally, count }) do redis.call('PERSIST', key) end
  for _, column in ipairs(cjson.decode(count_by)) do redis.call('PERSIST', count .. ':' .. column) end
end

local bucket, buckets = tonumber(recounted) or 0, tonumber(ARGV[4])
---@type table<string, integer>
local moves = {}
local counted = 0
local has_spellings = redis.call('HEXISTS', meta, 'has_spellings') == 1
while bucket < buckets and counted < STEP_ROWS do
  local first, last = bucket, math.min(bucket + WINDOW, buckets) - 1
  for _, number in ipairs(occupied('versions:', first, last)) do
    local versions = bookkeeping .. 'versions:' .. number
    local entries = redis.call('HVALS', versions)
    if #entries > 0 then redis.call('PERSIST', versions) end
    for _, entry in ipairs(entries) do
      local _, groups = split(entry)
      move(moves, nil, groups)
    end
    counted = counted + #entries
    if counted >= STEP_ROWS then
      last = number
      break
    end
  end
  for _, number in ipairs(has_spellings and occupied('spellings:v1:', first, last) or {}) do
    redis.call('PERSIST', bookkeeping .. 'spellings:v1:' .. number)
  end
  -- Empty buckets take time too.
  bucket, counted = last + 1, counted + WINDOW / 2
end
add_moves(recount, moves, false)
if bucket < buckets then
  redis.call('HSET', meta, 'recounted', bucket)
  return nil
end
redis.call('HDEL', meta, 'recounted')

---@param hash string
---@param prefix string
---@param into table<string, string>
local function read(hash, prefix, into)
  local words = redis.call('HGETALL', hash)
  for at = 1, #words, 2 do into[prefix .. words[at]] = words[at + 1] end
end

local right, differences = { [''] = '0' }, {}
read(recount, '', right)
redis.call('UNLINK', recount)

-- Until a recount has noted how many versions there are, or if meta was lost, the tally tells.
local taking_over, tally_unsound, noted = unpack(redis.call('HMGET', meta, 'taking_over', 'tally_unsound', 'versions'))
local expected = noted or redis.call('HGET', tally, '') or '0'
if keeps_rows == '1' and not taking_over and not tally_unsound and expected ~= right[''] then
  redis.call('HSET', meta, 'versions_lost', 1)
end
local may_evict, versions_lost = unpack(redis.call('HMGET', meta, 'may_evict', 'versions_lost'))
if may_evict or versions_lost then
  withhold()
  return differences
end
redis.call('HSET', meta, 'versions', right[''])

if ARGV[5] == 'publish' then
  withhold()
  redis.call('UNLINK', tally)
  for field, size in pairs(right) do
    redis.call('HSET', tally, field, size)
    publish(field, size)
  end
  redis.call('HSET', meta, 'published', 1)
  redis.call('HDEL', meta, 'taking_over', 'tally_unsound')
  -- The reconcile has removed any hashes of an earlier config, so the prefix is free again.
  if keeps_rows == '0' then redis.call('HDEL', meta, 'owns_rows') end
  return differences
end

if redis.call('HEXISTS', meta, 'published') == 0 then return differences end
local shown = { [''] = redis.call('GET', count) or '' }
for _, column in ipairs(cjson.decode(count_by)) do read(count .. ':' .. column, column .. '\0', shown) end
for field in pairs(shown) do right[field] = right[field] or '0' end
for field, size in pairs(right) do
  local seen = shown[field] or '0'
  -- The next change publishes the tally, so a wrong tally is as bad as a wrong count.
  if seen == size then seen = redis.call('HGET', tally, field) or '0' end
  if seen ~= size then differences[#differences + 1] = { field, size, seen } end
end
return differences
