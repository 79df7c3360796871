-- One step through the backlog ARGV[3]. It strikes out the members that follow ARGV[6], each with its
-- score, unless they have been added again since. It returns how many are left, and the first ARGV[6]
-- whose score is at most ARGV[5]. With a config hash in ARGV[4], a cache with another has none for the caller.

local backlog = bookkeeping .. ARGV[3]
for at = 7, #ARGV, 2 do
  if redis.call('ZSCORE', backlog, ARGV[at]) == ARGV[at + 1] then redis.call('ZREM', backlog, ARGV[at]) end
end
if ARGV[4] ~= '' and redis.call('HGET', meta, 'shape') ~= ARGV[4] then return { 0, {} } end
local due = redis.call('ZRANGE', backlog, '-inf', ARGV[5], 'BYSCORE', 'LIMIT', 0, ARGV[6], 'WITHSCORES')
return { redis.call('ZCARD', backlog), due }
