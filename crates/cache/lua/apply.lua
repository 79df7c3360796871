-- ARGV[3]: the hash of the caller's config. ARGV[4]: the changes, as a JSON array with
-- the arguments of `apply` for each.
-- Returns one letter for each change, or nil if the store must be opened first.

local KEPT_DELETES = 100000

local config_hash, floor, published, owns_rows, recounted, taking_over =
  unpack(redis.call('HMGET', meta, 'shape', 'floor', 'published', 'owns_rows', 'recounted', 'taking_over'))
local unsound, may_evict, versions_lost, noted_versions =
  unpack(redis.call('HMGET', meta, 'unsound', 'may_evict', 'versions_lost', 'versions'))
if config_hash ~= ARGV[3] or not floor or unsound or may_evict or versions_lost then return nil end
floor, recounted = tonumber(floor), tonumber(recounted) or 0

-- Redis does not undo a script that fails, as one does at a forbidden command. This field is then
-- left behind, and the store is rebuilt. As the first write, it also tells whether Redis is full.
local begun = redis.pcall('HSET', meta, 'unsound', 1)
local full = type(begun) == 'table'
if full then
  if not string.find(begun.err, 'OOM', 1, true) then return begun end
  write_even_if_full()
  redis.call('HSET', meta, 'unsound', 1)
end
local newest_forgotten = 0

local newest_delete = tonumber(redis.call('ZRANGE', deleted, -1, -1, 'WITHSCORES')[2]) or 0

---@type table<string, integer>, table<string, integer>
local moves, recount_moves = {}, {}

---@param key string
---@param bucket string
---@param version string
---@param spelling string where the key's spelling is recorded, or empty for a plain key
---@param groups string? absent for a delete
---@param words string[]? the hash's fields and values
---@return string
local function apply(key, bucket, version, spelling, groups, words)
  local versions = bookkeeping .. 'versions:' .. bucket
  local entry = redis.call('HGET', versions, key)
  local number, held, old_groups, wrote_hash = tonumber(version), 0, nil, false
  if entry then
    held, old_groups, wrote_hash = split(entry)
  elseif number <= newest_delete then
    held = tonumber(redis.call('ZSCORE', deleted, key)) or 0
  end
  if number <= held then return 'D' end
  -- What happened to this key before the floor is no longer known.
  if number < floor then return 'U' end
  if full and groups then return 'F' end

  local row = rows .. key
  local kind = owns_rows and redis.call('TYPE', row).ok
  local replaces = kind == 'hash' and (wrote_hash or taking_over)
  local writes = words and (replaces or kind == 'none')

  move(moves, old_groups, groups)
  -- A recount that has already passed this bucket must be kept up too.
  if tonumber(bucket) < recounted then move(recount_moves, old_groups, groups) end
  -- Only its version shows that a hash is ours. So that is there first, and goes last.
  if replaces then redis.call('DEL', row) end
  if groups then
    if spelling ~= '' then set_spelling(key, spelling, true) end
    -- An earlier delete may stay on record: it counts only for a key with no version.
    redis.call('HSET', versions, key, version .. (writes and '' or NO_HASH) .. groups)
    if words and writes then redis.call('HSET', row, unpack(words)) end
  else
    redis.call('HDEL', versions, key)
    if spelling ~= '' then set_spelling(key, spelling, false) end
    -- A record of the delete would take back the memory that the row has freed.
    if full then
      newest_forgotten = math.max(newest_forgotten, number)
    else
      redis.call('ZADD', deleted, version, key)
    end
  end
  return (words and not writes) and 'T' or 'A'
end

local outcomes = {}
for at, change in ipairs(cjson.decode(ARGV[4])) do outcomes[at] = apply(unpack(change)) end
add_moves(tally, moves, published)
add_moves(recount, recount_moves, false)
local gained = 0
for _, by in pairs(moves) do gained = gained + by end
if noted_versions and gained ~= 0 then redis.call('HINCRBY', meta, 'versions', gained) end

local excess = redis.call('ZCARD', deleted) - KEPT_DELETES
if excess > 0 then
  local forgotten = redis.call('ZPOPMIN', deleted, excess)
  newest_forgotten = math.max(newest_forgotten, tonumber(forgotten[#forgotten]) or 0)
end
-- Raising the floor over a delete is what makes it safe to forget.
if newest_forgotten > floor then redis.call('HSET', meta, 'floor', string.format('%.0f', newest_forgotten)) end
redis.call('HDEL', meta, 'unsound')
return table.concat(outcomes)
