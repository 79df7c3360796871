-- ARGV[3]: how many bytes are enough. Then a key and its bucket for each row.
-- Returns, for each of the leading rows: its version or that of its delete, its groups if it is
-- counted, its hash if that is ours, and whether the hash is going to expire.

-- A word takes about this much memory in the caller, besides its text.
local WORD_BYTES = 16

local owns_rows, taking_over = unpack(redis.call('HMGET', meta, 'owns_rows', 'taking_over'))
local held, room = {}, tonumber(ARGV[3])
for at = 4, #ARGV, 2 do
  local key = ARGV[at]
  local entry = redis.call('HGET', bookkeeping .. 'versions:' .. ARGV[at + 1], key)
  local version, groups, wrote_hash = split(entry or redis.call('ZSCORE', deleted, key) or '0')
  local is_ours = owns_rows and (taking_over or entry and wrote_hash)
  local hash = is_ours and redis.pcall('HGETALL', rows .. key) or {}
  if hash.err and not string.find(hash.err, 'WRONGTYPE', 1, true) then return hash end
  local expires = #hash > 0 and redis.call('TTL', rows .. key) >= 0
  held[#held + 1] = { version, entry and groups, hash.err and {} or hash, expires and 1 or 0 }
  room = room - #groups
  for _, word in ipairs(hash) do room = room - #word - WORD_BYTES end
  if room <= 0 then break end
end
return held
