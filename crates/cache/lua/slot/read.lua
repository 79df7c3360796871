-- KEYS: the hash that holds its record, and the entry, for each. ARGV[1]: how many bytes may be
-- returned. Then each one's field.
-- Returns, for each of the leading ones: its record, its size, its seconds to live, and the words of
-- the entry if that is ours. The first that finds no room has a size and no words, and is the last.

-- A word takes about this much memory in the caller, besides its text.
local WORD_BYTES = 16

local found, room = {}, tonumber(ARGV[1])
for at = 1, #KEYS / 2 do
  local record, name = redis.call('HGET', KEYS[2 * at - 1], ARGV[at + 1]), KEYS[2 * at]
  local _, mark = split(record or NO_ENTRY)
  local words = TYPES[mark] and redis.pcall(mark == HASH and 'HGETALL' or 'GET', name) or {}
  if type(words) == 'string' then words = { words } end
  if words.err then
    if not string.find(words.err, 'WRONGTYPE', 1, true) then return words end
    words = {}
  end
  local size = record and #record or 0
  for _, word in ipairs(words) do size = size + #word + WORD_BYTES end
  room = room - size
  found[at] = { record, size, #words > 0 and redis.call('TTL', name) or -1, room >= 0 and words }
  if room < 0 then break end
end
return found
