-- Puts the names that follow ARGV[3] on record, to be invalidated at that time.

write_even_if_full()
for at = 4, #ARGV do redis.call('ZADD', invalidating, ARGV[3], ARGV[at]) end
