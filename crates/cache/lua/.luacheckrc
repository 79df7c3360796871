std = 'lua51'
read_globals = { 'ARGV', 'KEYS', 'cjson', 'redis' }
max_line_length = 140
-- No script uses all that record.lua and prelude.lua define.
ignore = {
  '211/NO_ENTRY', '211/PLACED', '211/INVALIDATED', '211/TYPES', '211/floor_of', '211/split', '211/writer',
  '211/USUAL_KEYS', '211/STEP_ROWS', '211/deleted', '211/tally', '211/recount', '211/releasing', '211/invalidating',
  '211/move', '211/add_moves', '211/withhold', '211/write_even_if_full', '211/step', '211/set_spelling',
  '211/disown', '211/remember_left',
}
