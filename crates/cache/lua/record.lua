-- The start of every script. An entry is the hash or string that readers get, and Rowrelay replaces
-- or deletes one only if a record says that it wrote it. A record is a version, a mark, the groups
-- that its row is counted in, and perhaps a note after a line break.

local HASH, STRING, NO_ENTRY, PLACED, INVALIDATED = '', '$', '!', '@', '~'
---The type of the entry that a mark stands for.
local TYPES = { [HASH] = 'hash', [STRING] = 'string' }
---The field of a hash of names that holds the version of its latest release. No name starts so.
local FLOOR = '\254'

---@param record string
---@return number version, string mark, string groups, string note with its line break
local function split(record)
  local version, mark, groups, note = string.match(record, '^(%d*)([$!@~]?)([^\n]*)(.*)$')
  return tonumber(version) or 0, mark, groups, note
end

---Writes an entry. The name must be free, or hold a string if a string is written.
---@param name string
---@param mark string
---@param body string the string, or a JSON array of the hash's fields and values
---@param lifetime string in milliseconds, or empty
local function fill(name, mark, body, lifetime)
  if mark == HASH then
    redis.call('HSET', name, unpack(cjson.decode(body)))
  elseif lifetime == '' then
    redis.call('SET', name, body)
  else
    redis.call('SET', name, body, 'PX', lifetime)
  end
end

