-- One short step of listing the keys that have a version.
-- ARGV[3]: the first bucket. ARGV[4]: the number of buckets. ARGV[5]: how many keys are enough.
-- Returns the bucket to go on from, and the number and keys of each bucket that it has read.

local WINDOW, WINDOWS = 256, 16

local from, buckets, wanted = tonumber(ARGV[3]) or 0, tonumber(ARGV[4]) or 0, tonumber(ARGV[5]) or 0
local through, listed = math.min(from + WINDOW * WINDOWS, buckets) - 1, {}
for first = from, through, WINDOW do
  for _, bucket in ipairs(occupied('versions:', first, math.min(first + WINDOW - 1, through))) do
    local keys = redis.call('HKEYS', bookkeeping .. 'versions:' .. bucket)
    if #keys > 0 then listed[#listed + 1] = { bucket, keys } end
    wanted = wanted - #keys
    if wanted <= 0 then return { bucket + 1, listed } end
  end
end
return { through + 1, listed }
