#!lua flags=no-writes
-- Finds reservations that ended recently. An entry holds either a record, or '>' and the id of one.
-- KEYS: the prefix of the entries
-- ARGV: ids and retry keys
-- Returns the records that were found.
local found = {}
for _, name in ipairs(ARGV) do
  local value = redis.call('GET', KEYS[1] .. name)
  if value and value:sub(1, 1) == '>' then value = redis.call('GET', KEYS[1] .. value:sub(2)) end
  if value then found[#found + 1] = value end
end
return found
