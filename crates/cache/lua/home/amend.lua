-- Sets the fields of meta that follow ARGV[3], if that is still the generation. A wiped store stays wiped.

local installation, generation = unpack(redis.call('HMGET', meta, 'installation', 'generation'))
if installation and (generation or '') == ARGV[3] then
  write_even_if_full()
  redis.call('HSET', meta, unpack(ARGV, 4))
end
