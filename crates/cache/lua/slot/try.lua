-- Tries commands on the scratch key KEYS[1], which is gone again before anyone sees it.
-- Each of ARGV is a command, with the arguments that follow the key.
-- Returns the first that fails, and its error, or nil.

for _, line in ipairs(ARGV) do
  local words = {}
  for word in string.gmatch(line, '%S+') do words[#words + 1] = word end
  local reply = redis.pcall(words[1], KEYS[1], unpack(words, 2))
  if type(reply) == 'table' and reply.err then
    redis.pcall('DEL', KEYS[1])
    return { words[1], reply.err }
  end
end
return nil
