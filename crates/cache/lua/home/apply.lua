-- Changes the versions and counts of some rows, and their entries too if those are inline.
-- KEYS after the usual: each change's hash of versions, followed by its entry if that is inline.
-- ARGV[3] to [5]: the caller's config hash, placement and roster. [6] to [8]: the mark of its
-- records, its entries' lifetime, and what default names start with. [9]: when to invalidate again.
-- [10]: the changes, as a JSON array with the arguments of `apply` for each. Then any inline bodies.
-- Returns nil if the store must be opened first. Otherwise it returns a letter for each change, the generation,
-- whether a take-over is on, whether names await release, whether counts await copying, and the names to invalidate.

local KEPT_DELETES, BODIES = 100000, 10

local config_hash, floor, published, owns_rows, recounted, taking_over, placed, roster =
  unpack(redis.call('HMGET', meta, 'shape', 'floor', 'published', 'owns_rows', 'recounted', 'taking_over', 'placed', 'roster'))
local unsound, may_evict, versions_lost, unconverted, noted_versions, generation =
  unpack(redis.call('HMGET', meta, 'unsound', 'may_evict', 'versions_lost', 'unconverted', 'versions', 'generation'))
local placement = placed and 'placed' or owns_rows and 'inline' or 'bare'
if config_hash ~= ARGV[3] or placement ~= ARGV[4] or (ARGV[5] ~= '' and roster ~= ARGV[5]) then return nil end
if not floor or unsound or may_evict or versions_lost or unconverted then return nil end
floor, recounted = tonumber(floor), tonumber(recounted) or 0
local inline, mark, lifetime, rows, again_at = placement == 'inline', ARGV[6], ARGV[7], ARGV[8], ARGV[9]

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

---@type table<string, integer>, table<string, integer>, string[]
local moves, recount_moves, invalidated = {}, {}, {}

---Such a note is a line break, eight digits of digest, and the name unless that is the default.
---@param key string
---@param note string
---@param is_left boolean
local function invalidate(key, note, is_left)
  local name = #note > 9 and string.sub(note, 10) or rows .. key
  if is_left then remember_left(name, again_at) end
  if name ~= invalidated[#invalidated] then
    redis.call('ZADD', invalidating, again_at, name)
    invalidated[#invalidated + 1] = name
  end
end

local put = writer(mark, lifetime, taking_over)

---@param at integer
---@param key string
---@param bucket string
---@param version string
---@param spelling string where the key's spelling is recorded, or empty for a plain key
---@param note string
---@param groups string? absent for a delete
---@return string
local function apply(at, key, bucket, version, spelling, note, groups)
  local versions = KEYS[USUAL_KEYS + (inline and 2 * at - 1 or at)]
  local record = redis.call('HGET', versions, key)
  local number, held, old_mark, old_groups, old_note = tonumber(version), 0, nil, nil, ''
  if record then
    held, old_mark, old_groups, old_note = split(record)
  elseif number <= newest_delete then
    held = tonumber(redis.call('ZSCORE', deleted, key)) or 0
  end
  -- However late a change is, a reader may have cached the row under that name.
  if mark == INVALIDATED and note ~= '' then invalidate(key, note, not groups) end
  -- The writer of a later version may have died before it placed the entry.
  if number <= held then return old_mark == PLACED and 'L' or 'D' end
  -- What happened to this key before the floor is no longer known.
  if number < floor then return 'U' end
  if full and groups and not (mark == INVALIDATED and record) then return 'F' end

  move(moves, old_groups, groups)
  -- A recount that has already passed this bucket must be kept up too.
  if recounted > 0 and tonumber(bucket) < recounted then move(recount_moves, old_groups, groups) end
  if old_mark == INVALIDATED and mark == INVALIDATED then
    invalidate(key, old_note, not groups or string.sub(note, 10) ~= string.sub(old_note, 10))
  elseif old_mark == PLACED and (not groups or mark ~= PLACED or note ~= old_note) then
    redis.call('ZADD', releasing, 0, cjson.encode({ key, version, old_note }))
  end
  local name, body = KEYS[USUAL_KEYS + 2 * at], ARGV[BODIES + at] or ''
  local writes = inline and put(name, old_mark, body) and body ~= ''
  if groups then
    -- An earlier delete may stay on record: it counts only for a key with no version.
    redis.call('HSET', versions, key, version .. ((writes or placed) and mark or NO_ENTRY) .. groups .. note)
    -- Only its record shows that an entry is ours, so these come after that, in case they are forbidden.
    if spelling ~= '' then set_spelling(key, spelling, true) end
    if writes and mark == HASH and lifetime ~= '' then redis.call('PEXPIRE', name, lifetime) end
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
  return (body ~= '' and not writes) and 'T' or 'A'
end

local outcomes = {}
for at, change in ipairs(cjson.decode(ARGV[BODIES])) do outcomes[at] = apply(at, unpack(change)) end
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
return {
  table.concat(outcomes), generation or '', taking_over and 1 or 0,
  redis.call('EXISTS', releasing), redis.call('EXISTS', copying), invalidated,
}
