-- Tries each command that Rowrelay uses, on scratch keys that are gone again before anyone sees them.
-- ARGV[3]: a name that nobody uses. ARGV[4]: 1 if rows are kept.
-- Returns the command, the start of its key and the error for the first that fails, or nil.

local commands = {
  -- The first shows that the key can be removed, and lets the others pass in a full Redis.
  { 'DEL' }, { 'UNLINK' }, { 'SET', 1 }, { 'GET' }, { 'EXISTS' }, { 'PERSIST' }, { 'DEL' },
  { 'ZADD', 1, 'a' }, { 'ZSCORE', 'a' }, { 'ZRANGE', 0, 0 }, { 'ZCARD' }, { 'ZPOPMIN' },
  { 'HSET', 'a', 1 }, { 'HINCRBY', 'a', 1 }, { 'HGET', 'a' }, { 'HMGET', 'a' }, { 'HEXISTS', 'a' },
  { 'HKEYS' }, { 'HVALS' }, { 'HGETALL' }, { 'HDEL', 'a' },
}

---@param prefix string
---@param list (string|integer)[][]
---@return string[]?
local function try(prefix, list)
  local key = prefix .. ARGV[3]
  for _, words in ipairs(list) do
    local reply = redis.pcall(words[1], key, unpack(words, 2))
    if type(reply) == 'table' and reply.err then
      redis.pcall('DEL', key)
      return { words[1], prefix, reply.err }
    end
  end
  return nil
end

local failure = try(bookkeeping, commands)
if failure or ARGV[4] ~= '1' then return failure end
return try(rows, { { 'DEL' }, { 'HSET', 'a', 1 }, { 'TYPE' }, { 'HGETALL' }, { 'TTL' }, { 'DEL' } })
