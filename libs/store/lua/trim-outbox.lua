#!lua flags=allow-oom
-- Removes the oldest batches of the outbox, if they are both old enough and no longer needed.
-- KEYS: outbox
-- ARGV: highest seq that may go, least age in seconds, most batches to remove
-- Returns how many were removed.
local before = redis.call('TIME')[1] - tonumber(ARGV[2])
local last
for _, entry in ipairs(redis.call('XRANGE', KEYS[1], '-', ARGV[1] .. '-0', 'COUNT', ARGV[3])) do
  if tonumber(entry[2][2]) > before then break end
  last = entry[1]
end
if not last then return 0 end
return redis.call('XTRIM', KEYS[1], 'MINID', last:sub(1, -2) .. '1')
