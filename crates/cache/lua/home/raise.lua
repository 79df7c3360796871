-- Raises the field ARGV[3] of meta to ARGV[4]. A wiped store stays wiped.

local floor, current = unpack(redis.call('HMGET', meta, 'floor', ARGV[3]))
if floor and (tonumber(current) or 0) < tonumber(ARGV[4]) then
  write_even_if_full()
  redis.call('HSET', meta, ARGV[3], ARGV[4])
end
