-- The start of every script that runs beside a cache's bookkeeping. That is these keys, under ARGV[1].
-- On a cluster, for which ARGV[2] is 1, it ends in a tag that puts them all in the slot of the published total.
--
--   meta         hash: who owns it, its generation, the floor, whether counts are published,
--                and how many versions there should be
--   versions:N   hash: key -> the present row's record. Its mark is HASH or STRING for an inline entry,
--                which has the default name and changes in the same script; PLACED for one that the next
--                script writes, whose name is the note unless it is the default; INVALIDATED; or NO_ENTRY
--   names:v1:N   hash: a placed entry's name -> a record of its version and type, whose note is its row's
--                key unless the name is the default. On a cluster each slot has one, beside its entries
--   spellings:v1:N
--                hash: a digest of a plain key -> its other spellings that have a version, as a
--                JSON array. Only text keys with capitals, accents or trailing spaces are there
--   links:v1:N   hash: key -> a version, a space, and the tags of the parents from which a foreign
--                key can cascade into the row
--   children:v1:X
--                sorted set: each tag that starts with X, followed by a key that has it
--   deleted      sorted set: key -> the version of its delete
--   left:v1      sorted set, on a cluster: an invalidated name that its row has left -> when
--   tally        hash: '' -> the total, 'COLUMN\0VALUE' -> that group's size
--   recount      hash: a second tally, while one is being made from the versions
--   count        the published total; count:COLUMN the published groups
--
-- Three backlogs, which are sorted sets, hold what must follow in other slots:
--
--   releasing:v1     the key, version and old note of each row that has left its name, as a JSON array
--   invalidating:v1  name -> when to delete it again, in Unix milliseconds
--   copying:v1       on a cluster, the columns and groups that readers have yet to get under the name with no tag
--
-- The caller declares the keys below in this order, then each of the others that the script may touch.

local USUAL_KEYS = 9
---@type string, string, string, string, string, string, string, string, string
local meta, deleted, tally, recount, count, releasing, invalidating, copying, left = unpack(KEYS, 1, USUAL_KEYS)
local bookkeeping, is_cluster = ARGV[1], ARGV[2] == '1'

---Redis serves nobody else during a script. Going through this many records takes a few milliseconds.
local STEP_ROWS = 2000

---Finds the buckets that may exist. Most of a small cache's do not, and one call rules out many.
---@param kind string what their names start with
---@param first integer
---@param last integer
---@return integer[]
local function occupied(kind, first, last)
  local names, found = {}, {}
  for bucket = first, last do names[#names + 1] = bookkeeping .. kind .. bucket end
  local function search(from, to)
    local existing = redis.call('EXISTS', unpack(names, from, to))
    if existing * 4 > to - from then
      for at = from, to do found[#found + 1] = first + at - 1 end
    elseif existing > 0 then
      local middle = math.floor((from + to) / 2)
      search(from, middle)
      search(middle + 1, to)
    end
  end
  search(1, #names)
  return found
end

---Visits the buckets from one on, until it has met enough rows. ARGV[3] and ARGV[4] are the first
---and last that the caller has declared.
---@param kind string what their names start with
---@param from number
---@param enough number
---@param visit fun(bucket: integer): number returns how many rows it met
---@return integer next_bucket
local function step(kind, from, enough, visit)
  local WINDOW, last = 256, math.floor(tonumber(ARGV[4]) or 0)
  from = math.floor(from)
  if from < tonumber(ARGV[3]) or from > last then return from end
  for first = from, last, WINDOW do
    for _, bucket in ipairs(occupied(kind, first, math.min(first + WINDOW - 1, last))) do
      enough = enough - visit(bucket)
      if enough <= 0 then return bucket + 1 end
    end
  end
  return last + 1
end

---Puts a key on the record of its plain spelling, or takes it off.
---@param key string
---@param place string the record's bucket and field, with a colon between
---@param present boolean
local function set_spelling(key, place, present)
  local bucket, field = string.match(place, '^(%d+):(.+)$')
  local hash, keys, was_present = bookkeeping .. 'spellings:v1:' .. bucket, {}, false
  for _, other in ipairs(cjson.decode(redis.call('HGET', hash, field) or '[]')) do
    if other == key then was_present = true else keys[#keys + 1] = other end
  end
  if present == was_present then return end
  if present then keys[#keys + 1] = key end
  if #keys == 0 then
    redis.call('HDEL', hash, field)
  elseif redis.call('HSET', hash, field, cjson.encode(keys)) == 1 then
    redis.call('HSET', meta, 'has_spellings', 1)
  end
end

---Redis checks `maxmemory` only at a script's first write, and lets one that frees memory pass.
---So this lets the rest of the script write, which is for deletes and for bookkeeping of fixed size.
local function write_even_if_full()
  redis.call('HDEL', meta, '')
end

---Notes that one row has left some groups and joined others. With no groups, it is not counted.
---@param moves table<string, integer> by the groups as they are stored
---@param from string?
---@param to string?
local function move(moves, from, to)
  if from then moves[from] = (moves[from] or 0) - 1 end
  if to then moves[to] = (moves[to] or 0) + 1 end
end

---@param moves table<string, integer>
---@return table<string, integer> by tally field
local function deltas(moves)
  local fields = { [''] = 0 }
  for groups, by in pairs(moves) do
    fields[''] = fields[''] + by
    for _, field in ipairs(groups == '' and {} or cjson.decode(groups)) do
      fields[field] = (fields[field] or 0) + by
    end
  end
  return fields
end

---@param column string
---@return string
local function groups_of(column)
  return bookkeeping .. 'count:' .. column
end

---Each time has a score of its own, so that a copy which is under way does not count for it.
---@param what string a column, or a tally field
local function copy_later(what)
  if is_cluster then redis.call('ZADD', copying, redis.call('HINCRBY', meta, 'copies', 1), what) end
end

---@param field string
---@param size integer|string
local function publish(field, size)
  local at = string.find(field, '\0', 1, true)
  if not at then
    redis.call('SET', count, size)
  elseif size == 0 then
    redis.call('HDEL', groups_of(string.sub(field, 1, at - 1)), string.sub(field, at + 1))
  else
    redis.call('HSET', groups_of(string.sub(field, 1, at - 1)), string.sub(field, at + 1), size)
  end
end

---@param hash string
---@param moves table<string, integer>
---@param published boolean
local function add_moves(hash, moves, published)
  for field, by in pairs(deltas(moves)) do
    if by ~= 0 then
      local size = redis.call('HINCRBY', hash, field, by)
      if size == 0 then redis.call('HDEL', hash, field) end
      if published then publish(field, size) end
      if published and field ~= '' then copy_later(field) end
    end
  end
end

local function disown()
  redis.call('HDEL', meta, 'owns_rows', 'owns_starts', 'disowning')
end

---A primary may lose both deletes of a name that no row has any more, so a cluster remembers the latest.
---@param name string
---@param time string
local function remember_left(name, time)
  local KEPT_NAMES = 20000
  if is_cluster and redis.call('ZADD', left, time, name) == 1 and redis.call('ZCARD', left) > KEPT_NAMES then
    redis.call('ZPOPMIN', left)
  end
end

local function withhold()
  redis.call('HDEL', meta, 'published')
  redis.call('DEL', count)
  for _, column in ipairs(cjson.decode(redis.call('HGET', meta, 'count_by') or '[]')) do
    redis.call('UNLINK', groups_of(column))
    copy_later(column)
  end
end

