-- Lists the partitions of a cluster that hold start URLs, after adding one.
--
-- Keys   meta (hash)
-- args   tag (optional)
-- Reply  their tags, each between spaces
local tags = call('HGET', key.meta, 'partitions') or ' '
if args.tag and not tags:find(' ' .. args.tag .. ' ', 1, true) then
  begin_writes()
  tags = tags .. args.tag .. ' '
  call('HSET', key.meta, 'partitions', tags)
end
return commit(tags)
