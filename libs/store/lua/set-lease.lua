#!lua flags=allow-oom
-- Renews a leader's lease, or with a lease of 0 gives it up.
-- KEYS: lead
-- ARGV: epoch, lease in ms
-- Returns 1, or 0 if the caller no longer leads.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
