std = 'lua51'
read_globals = { 'ARGV', 'cjson', 'redis' }
-- No script uses all that prelude.lua defines.
ignore = {
  '211/rows', '211/deleted', '211/tally', '211/recount', '211/split', '211/move', '211/add_moves', '211/withhold',
  '211/write_even_if_full', '211/occupied', '211/set_spelling',
}
