-- For a take-over: deletes each entry that has the type of the mark ARGV[1], and no record.
-- KEYS: the hash that would hold its record, and the entry, for each. From ARGV[2]: each one's field.

for at = 1, #KEYS / 2 do
  local name = KEYS[2 * at]
  if redis.call('HEXISTS', KEYS[2 * at - 1], ARGV[at + 1]) == 0 and redis.call('TYPE', name).ok == TYPES[ARGV[1]] then
    redis.call('DEL', name)
  end
end
