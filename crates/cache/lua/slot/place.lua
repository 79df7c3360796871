-- Writes entries under names that any row may have had before.
-- KEYS: a hash of names and an entry for each. ARGV[1] to [3]: their mark, their lifetime, and 1 during a take-over.
-- Then the field, version, note and body of each. Returns one letter for each.

local mark, lifetime = ARGV[1], ARGV[2]
local put = writer(mark, lifetime, ARGV[3] == '1')

---@param names string
---@param name string
---@param field string
---@param version string
---@param note string which row it is for, unless this is that row's default name
---@param body string empty for a hash that would have no fields
---@return string
local function place(names, name, field, version, note, body)
  local record, floor = unpack(redis.call('HMGET', names, field, floor_of(name)))
  local number, held, old_mark, _, old_note = tonumber(version), 0, nil, nil, nil
  if record then held, old_mark, _, old_note = split(record) end
  if number < held then return 'A' end
  -- The row may have left this name since, while its writer was held up.
  if note ~= old_note and number < (tonumber(floor) or 0) then return 'U' end
  -- If the first write were a DEL, it would let the script pass `maxmemory`.
  if record and (old_mark == HASH or mark == HASH) then redis.call('HSET', names, field, record) end
  if not put(name, old_mark, body) then return 'T' end
  -- The record comes last, so that an entry whose write is forbidden does not count as placed.
  redis.call('HSET', names, field, version .. mark .. note)
  if mark == HASH and lifetime ~= '' then redis.call('PEXPIRE', name, lifetime) end
  return 'A'
end

local outcomes = {}
for at = 1, #KEYS / 2 do outcomes[at] = place(KEYS[2 * at - 1], KEYS[2 * at], unpack(ARGV, 4 * at, 4 * at + 3)) end
return table.concat(outcomes)
