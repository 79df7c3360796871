-- Deletes entries together with their records, for a cache that is being removed.
-- KEYS: the hash that holds its record, and the entry, for each. ARGV: each one's field.

for at = 1, #KEYS / 2 do
  local hash, name = KEYS[2 * at - 1], KEYS[2 * at]
  local record = redis.call('HGET', hash, ARGV[at])
  if record then
    local _, mark = split(record)
    if redis.call('TYPE', name).ok == TYPES[mark] then redis.call('DEL', name) end
    redis.call('HDEL', hash, ARGV[at])
  end
end
