if redis.call('HEXISTS', meta, 'published') == 1 then withhold() end
