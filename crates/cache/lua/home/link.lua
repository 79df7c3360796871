-- Records the parents of some keys.
-- ARGV[3]: a JSON array with each one's key, bucket, version and tags. ARGV[4]: 1 if none has a tag.
-- Returns the sets of old tags that the caller has not declared. It leaves those keys as they are.

local TAG_DIGITS, SET_DIGITS = 16, 3

---Calls `act` with each tag's sorted set and the key's member of it, unless `others` has that tag too.
---@param key string
---@param tags string
---@param others table<string, boolean>
---@param act fun(set: string, member: string)
---@return table<string, boolean>
local function each(key, tags, others, act)
  local all = {}
  for at = 1, #tags, TAG_DIGITS do
    local tag = string.sub(tags, at, at + TAG_DIGITS - 1)
    all[tag] = true
    if not others[tag] then act(bookkeeping .. 'children:v1:' .. string.sub(tag, 1, SET_DIGITS), tag .. key) end
  end
  return all
end

---@param set string
---@param member string
local function add(set, member) redis.call('ZADD', set, 0, member) end

---Users whose rights were set from the manual lack ZREM. All other members have the score 0.
---@param set string
---@param member string
local function remove(set, member)
  redis.call('ZADD', set, -1, member)
  redis.call('ZPOPMIN', set)
end

local declared, undeclared = {}, {}
for _, name in ipairs(KEYS) do declared[name] = true end

---@param set string
local function check_declared(set)
  if not declared[set] then undeclared[#undeclared + 1] = set end
end

if ARGV[4] == '1' then write_even_if_full() end

for _, linked in ipairs(cjson.decode(ARGV[3])) do
  local key, bucket, version, tags = unpack(linked)
  local hash = bookkeeping .. 'links:v1:' .. bucket
  local held, old = string.match(redis.call('HGET', hash, key) or '0 ', '^(%d+) (%x*)$')
  local lacked = #undeclared
  local before = each(key, old or '', {}, check_declared)
  if #undeclared == lacked and tonumber(version) > (tonumber(held) or 0) then
    if tags ~= old then
      local after = each(key, tags, before, add)
      each(key, old or '', after, remove)
    end
    if tags == '' then redis.call('HDEL', hash, key) else redis.call('HSET', hash, key, version .. ' ' .. tags) end
  end
end
return undeclared
