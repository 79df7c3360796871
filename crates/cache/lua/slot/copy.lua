-- Writes a column's published groups, if nobody has since the caller read them.
-- KEYS: the groups, and the hash of tokens. ARGV[1] to [3]: the column, the token that the caller saw before
-- it read, and a new one. ARGV[4]: 1 to replace all groups. Then each value and its size, which is empty if it has none.
-- Returns whether it wrote them.

local groups, tokens = KEYS[1], KEYS[2]
if (redis.call('HGET', tokens, ARGV[1]) or '') ~= ARGV[2] then return 0 end
-- Redis checks `maxmemory` only at a script's first write, and lets one that frees memory pass.
redis.call('HDEL', tokens, '')
redis.call('HSET', tokens, ARGV[1], ARGV[3])
if ARGV[4] == '1' then redis.call('UNLINK', groups) end
for at = 5, #ARGV, 2 do
  if ARGV[at + 1] == '' then redis.call('HDEL', groups, ARGV[at]) else redis.call('HSET', groups, ARGV[at], ARGV[at + 1]) end
end
return 1
