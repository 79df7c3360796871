-- Makes the store that of the installation ARGV[3]. A wiped store stays wiped.

if redis.call('HEXISTS', meta, 'installation') == 1 then
  write_even_if_full()
  redis.call('HSET', meta, 'installation', ARGV[3])
end
