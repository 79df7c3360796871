-- Gives up the claim on the names of entries, if ARGV[3] is still the generation.

if redis.call('HGET', meta, 'generation') == ARGV[3] then redis.call('HDEL', meta, 'owns_rows', 'owns_starts') end
