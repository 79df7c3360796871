-- Gives up the claim on the names of entries, if ARGV[3] is still the generation. A row that was put off
-- may still have its entry, so this takes effect only once the counts are published.

local generation, published = unpack(redis.call('HMGET', meta, 'generation', 'published'))
if generation == ARGV[3] then
  write_even_if_full()
  if published then disown() else redis.call('HSET', meta, 'disowning', 1) end
end
