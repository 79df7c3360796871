-- Returns the size of each group of column ARGV[3] that follows, empty if there is no such group,
-- or nil if it has yet to be copied.

local sizes, whole = {}, redis.call('ZSCORE', copying, ARGV[3])
for at = 4, #ARGV do
  local waits = whole or redis.call('ZSCORE', copying, ARGV[3] .. '\0' .. ARGV[at])
  sizes[at - 3] = not waits and (redis.call('HGET', groups_of(ARGV[3]), ARGV[at]) or '')
end
return sizes
