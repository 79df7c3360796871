-- Deletes the entries of rows that have left their names, unless a later change has taken them.
-- KEYS: a hash of names and an entry for each. ARGV: its field, the version at which it was left, and its row's note.

-- Redis checks `maxmemory` only at a script's first write, and lets one that frees memory pass.
redis.call('HDEL', KEYS[1], '\254\254')
for at = 1, #KEYS / 2 do
  local names, name = KEYS[2 * at - 1], KEYS[2 * at]
  local field, version, note = unpack(ARGV, 3 * at - 2, 3 * at)
  local record, floor = unpack(redis.call('HMGET', names, field, floor_of(name)))
  local number = tonumber(version)
  if number > (tonumber(floor) or 0) then redis.call('HSET', names, floor_of(name), version) end
  if record then
    local held, mark, _, old_note = split(record)
    if held < number and old_note == note then
      if redis.call('TYPE', name).ok == TYPES[mark] then redis.call('DEL', name) end
      redis.call('HDEL', names, field)
    end
  end
end
