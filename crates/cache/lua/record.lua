-- The start of every script. An entry is the hash or string that readers get, and Rowrelay replaces
-- or deletes one only if a record says that it wrote it. A record is a version, a mark, the groups
-- that its row is counted in, and perhaps a note after a line break.
-- The last of KEYS may be one that only keeps the script from running in a slot that is being migrated.

local HASH, STRING, NO_ENTRY, PLACED, INVALIDATED = '', '$', '!', '@', '~'
---The type of the entry that a mark stands for.
local TYPES = { [HASH] = 'hash', [STRING] = 'string' }

---The field of a hash of names that holds the version of the latest release among names like this one.
---A hash tag may put very many names in one hash, and a release must not hold up the others. No name starts so.
---@param name string
---@return string
local function floor_of(name)
  local is_tagged = string.find(name, '{', 1, true)
  return '\254' .. (is_tagged and tonumber(string.sub(redis.sha1hex(name), 1, 2), 16) % 64 or '')
end

---@param record string
---@return number version, string mark, string groups, string note with its line break
local function split(record)
  local version, mark, groups, note = string.match(record, '^(%d*)([$!@~]?)([^\n]*)(.*)$')
  return tonumber(version) or 0, mark, groups, note
end

---Makes what writes the entries of one format. That replaces or deletes only what is ours, and
---returns false if the name holds anything else. A hash is left to get its expiry afterwards.
---@param mark string
---@param lifetime string in milliseconds, or empty
---@param taking_over boolean whether all entries of the format's type count as ours
---@return fun(name: string, old_mark: string?, body: string): boolean put whose body is the string,
---or a JSON array of the hash's fields and values, or empty for no entry
local function writer(mark, lifetime, taking_over)
  local expiry = lifetime == '' and {} or { 'PX', lifetime }
  return function(name, old_mark, body)
    -- In the usual cases SET itself tells that the name was free or held a string, which saves a call.
    if mark == STRING and body ~= '' then
      local reply = redis.pcall('SET', name, body, old_mark == STRING and 'GET' or 'NX', unpack(expiry))
      if type(reply) == 'string' or (reply and reply.ok) or (not reply and old_mark == STRING) then return true end
      if reply and not string.find(reply.err, 'WRONGTYPE', 1, true) then error(reply) end
    end
    local kind = redis.call('TYPE', name).ok
    if kind ~= 'none' then
      if kind ~= TYPES[old_mark] and not (taking_over and kind == TYPES[mark]) then return false end
      redis.call('DEL', name)
    end
    if body ~= '' and mark == HASH then redis.call('HSET', name, unpack(cjson.decode(body))) end
    if body ~= '' and mark == STRING then redis.call('SET', name, body, unpack(expiry)) end
    return true
  end
end

