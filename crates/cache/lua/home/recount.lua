-- One short step of counting the versions again, while changes go on being applied.
-- ARGV[3] and ARGV[4]: the first and last bucket that are declared. ARGV[5]: the number of buckets.
-- ARGV[6]: the generation. ARGV[7]: 'publish' or 'compare'. ARGV[8]: 1 if spellings are declared too.
-- Returns the bucket to go on from. The last step publishes the new counts, or also returns each published
-- count that differs from them, as field, right size, published size.
-- If it finds that versions were lost, it notes that in meta and withholds the counts instead.

local generation, recounted, count_by, keeps_rows =
  unpack(redis.call('HMGET', meta, 'generation', 'recounted', 'count_by', 'keeps_rows'))
if generation ~= ARGV[6] then return redis.error_reply('the cache was reset during a recount') end
write_even_if_full()
if not recounted then
  redis.call('UNLINK', recount)
  -- With an expiry, a key would vanish, or be evicted under a volatile-* policy.
  for at = 1, USUAL_KEYS do redis.call('PERSIST', KEYS[at]) end
  for _, column in ipairs(cjson.decode(count_by)) do redis.call('PERSIST', groups_of(column)) end
end

local first, buckets = math.floor(tonumber(recounted) or 0), tonumber(ARGV[5])
---@type table<string, integer>
local moves = {}
local bucket = step('versions:', first, STEP_ROWS, function(number)
  local versions = bookkeeping .. 'versions:' .. number
  local records = redis.call('HVALS', versions)
  if #records > 0 then redis.call('PERSIST', versions) end
  for _, record in ipairs(records) do
    local _, _, groups = split(record)
    move(moves, nil, groups)
  end
  return #records
end)
for _, number in ipairs(ARGV[8] == '1' and bucket > first and occupied('spellings:v1:', first, bucket - 1) or {}) do
  redis.call('PERSIST', bookkeeping .. 'spellings:v1:' .. number)
end
add_moves(recount, moves, false)
if bucket < buckets then
  redis.call('HSET', meta, 'recounted', bucket)
  return { bucket, {} }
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
  return { buckets, differences }
end
redis.call('HSET', meta, 'versions', right[''])

if ARGV[7] == 'publish' then
  withhold()
  redis.call('UNLINK', tally)
  for field, size in pairs(right) do
    redis.call('HSET', tally, field, size)
    publish(field, size)
  end
  redis.call('HSET', meta, 'published', 1)
  redis.call('HDEL', meta, 'taking_over', 'tally_unsound')
  if redis.call('HEXISTS', meta, 'disowning') == 1 then disown() end
  return { buckets, differences }
end

if redis.call('HEXISTS', meta, 'published') == 0 then return { buckets, differences } end
local shown = { [''] = redis.call('GET', count) or '' }
for _, column in ipairs(cjson.decode(count_by)) do read(groups_of(column), column .. '\0', shown) end
for field in pairs(shown) do right[field] = right[field] or '0' end
for field, size in pairs(right) do
  local seen = shown[field] or '0'
  -- The next change publishes the tally, so a wrong tally is as bad as a wrong count.
  if seen == size then seen = redis.call('HGET', tally, field) or '0' end
  if seen ~= size then differences[#differences + 1] = { field, size, seen } end
end
return { buckets, differences }
