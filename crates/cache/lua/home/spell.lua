-- From ARGV[3], a key, its bucket and the place of its spelling for each row.
-- Records the spelling of each that has a version.

for at = 3, #ARGV, 3 do
  if redis.call('HEXISTS', bookkeeping .. 'versions:' .. ARGV[at + 1], ARGV[at]) == 1 then
    set_spelling(ARGV[at], ARGV[at + 2], true)
  end
end
