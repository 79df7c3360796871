-- Puts the names that follow ARGV[4] on record, to be invalidated at that time.
-- Returns whether it did, which is only if ARGV[3] is the cache's config hash.

if redis.call('HGET', meta, 'shape') ~= ARGV[3] then return 0 end
write_even_if_full()
for at = 5, #ARGV do
  redis.call('ZADD', invalidating, ARGV[4], ARGV[at])
  remember_left(ARGV[at], ARGV[4])
end
return 1
