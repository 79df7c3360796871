-- One short step of listing the keys that have a version.
-- ARGV[3] and ARGV[4]: the first and last bucket that are declared. ARGV[5]: how many keys are enough.
-- Returns the bucket to go on from, and the number and keys of each bucket that it has read.

local listed = {}
local next_bucket = step('versions:', tonumber(ARGV[3]) or 0, tonumber(ARGV[5]) or 0, function(bucket)
  local keys = redis.call('HKEYS', bookkeeping .. 'versions:' .. bucket)
  if #keys > 0 then listed[#listed + 1] = { bucket, keys } end
  return #keys
end)
return { next_bucket, listed }
