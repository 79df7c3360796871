-- Returns, at one moment, the columns that are counted, the total, and the groups of column ARGV[3].
-- MULTI would do, but Redis 7.0 refuses it when it is full.

local groups = redis.call('HGETALL', groups_of(ARGV[3]))
return { redis.call('HGET', meta, 'count_by'), redis.call('GET', count), groups }
