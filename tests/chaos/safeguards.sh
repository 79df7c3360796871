# shellcheck shell=bash
# Each safeguard that `taken_out` can switch off, the check that must then fail, and what it must say.
# scripts/check-safeguards reads this.

index_differs='until the index equals the table: "[0-9]+ differ\.'
cache_differs='until the cache equals the table: "[0-9]+ differ\.'
revived='wanted None, saw Some.*stale'

# A store takes whatever comes last.
by_test versions.search cache::histories::both_sinks_end_with_the_newest_rows_and_exact_counts \
  'differ\..*Some\(Object'
by_test versions.cache cache::histories::both_sinks_end_with_the_newest_rows_and_exact_counts \
  'differ\..*Some\(\{'
# Deletes are not written down, an upsert is not checked afterwards, or the ledger is not applied again.
by_test ledger search::deletes::a_late_duplicate_does_not_bring_a_document_back \
  'left: Some.*stale.*right: None'
by_test ledger.second_look search::deletes::a_consumer_that_wakes_and_writes_a_deleted_document_deletes_it_again \
  "$index_differs.*$revived"
by_test ledger.replay search::deletes::a_document_ends_deleted_though_the_consumer_that_wrote_it_back_died \
  "$index_differs.*$revived"
# No floor is raised, in an index or in a cache.
by_test floors index_faults::other_writers::a_request_that_lands_after_a_pass_brings_back_no_row_and_no_value \
  "$index_differs.*held up"
by_test floors cache::histories::changes_from_before_the_cache_was_built_are_read_again_from_mysql \
  'differ\..*long deleted'
# Every change that loses to a higher version counts as a duplicate.
by_test conflicts index_faults::other_writers::a_change_that_loses_to_another_writers_version_still_arrives \
  'document 1 is right: "saw.*old.*wanted.*new'
# A refresh leaves out its step 2, or its step 3.
by_test refresh.dirty_read chaos::safeguards::a_refresh_waits_for_a_writer_whose_outbox_id_is_issued_and_not_yet_inserted \
  "$cache_differs label=new"
by_test refresh.uncommitted_payloads locks::uncommitted::a_change_hidden_behind_a_savepoint_is_not_lost_to_the_relays_refresh \
  "$cache_differs label=new"
# The relay never looks behind its cursor.
by_test outbox.holes outbox::a_lower_id_that_commits_after_a_higher_one_was_relayed_still_arrives \
  'document 1 is right: "saw None, wanted.*late'
# A source forgets its changes as soon as it has sent them.
by_test confirms chaos::safeguards::rows_stay_in_the_outbox_until_the_broker_confirms_them \
  'the row was deleted though the broker never had it'
# A sink that changes have passed by is owed nothing.
by_test refusals direct::a_store_that_stays_down_does_not_stop_the_outbox_and_is_healed \
  'is owed a reconcile: "saw \[\]'
# A leader goes on after it has lost its lease.
by_test leases chaos::safeguards::a_reader_that_wakes_without_its_lease_or_its_stream_publishes_nothing \
  "$index_differs.*wanted.*newer.*saw.*stale"
# Nobody misses a message that RabbitMQ has dropped.
by_test accounting healing::queues::the_oldest_messages_that_a_policy_drops_are_missed_and_the_stores_heal \
  "$index_differs.*one message each.*saw None"
# One of the three watermarks is ignored. A restore also shows in its tables' times of creation, so
# without the last two only the break in the history goes unnoticed.
by_test watermarks.mysql healing::history::an_outbox_truncated_under_a_running_rowrelay_is_noticed \
  "$index_differs.*wanted.*reissued"
by_test watermarks.stores healing::history::the_stores_follow_a_backup_restored_while_rowrelay_was_stopped \
  'until the log has .MySQL has gone back in time'
by_test watermarks.queue subscriptions::losses::a_restored_backup_is_a_gap_even_with_no_store_and_versions_go_on_rising \
  'until status reports history_gap: MySQL has gone back in time'
# A store that was replaced or restarted is trusted.
by_test generations healing::stores::a_redis_restarted_from_an_old_snapshot_is_rebuilt_and_an_old_upsert_revives_nothing \
  'until the cache equals the table'
by_test withheld_counts chaos::safeguards::a_cache_that_is_owed_a_reconcile_shows_no_count \
  'the count is withheld: "saw Some'
# A copy of the database passes for its original, or may delete any number of rows.
by_test identity installations::a_copy_under_another_database_name_is_refused_until_it_takes_over \
  'until the process exits: "running"'
by_test mass_delete installations::after_a_change_of_server_a_large_delete_waits_for_an_operator \
  'until status reports failing: lacks 3 of the 20 rows'
# The cursor moves when a batch is sent, and not when it is acknowledged.
by_test canal.cursor canal::failures::a_second_rowrelay_takes_over_for_its_client_after_a_kill_and_after_a_freeze \
  'gave up waiting for items'
# Versions that were drawn ahead are used after a refresh, or fall from one row to the next.
by_test reserve direct::shortcuts::live_changes_wait_for_no_draw_and_still_beat_each_refresh \
  '(index|cache) equals the table: "[0-9]+ differ\..*after refresh'
by_test reserve.order cache_formats::renames::a_name_goes_to_a_row_that_has_changed_less_often_than_the_one_that_had_it \
  'the name is the second row.s: "saw None'
# A cascade is not put on record, or is followed before the earlier changes have landed.
by_test cascades cascades::kinds::an_index_finds_the_rows_of_every_kind_of_cascade \
  'is right after DELETE.*wanted None, saw Some'
by_test cascades.barrier cascades::races::a_store_is_asked_for_a_parents_rows_only_when_it_has_every_earlier_change \
  'is right after the block.*7: wanted None, saw Some'
# A message that a subscriber's queue refuses counts as delivered, or its batch begins again.
full_queue=subscriptions::routing::a_full_queue_loses_nothing_and_gets_a_batch_that_is_longer_than_its_limit
by_test subscription.refusals "$full_queue" 'until status reports failing: refused a message'
by_test subscription.progress "$full_queue" 'the subscriber has had every change: "saw \[0, 1, 2, 3, 4\]'

# The soak's own checks, with only the faults that lean on the safeguard.
lost='every sink that is owed nothing has every write: "(row [0-9]+ went through|Store .* differ\.)'
by_soak versions.search rabbitmq 'Sinks.*Rabbitmq' 'in Store .*Index \} went back|Index \}: [0-9]+ differ\.'
by_soak versions.cache rabbitmq 'Sinks.*Rabbitmq' 'in Store .*Hash \} went back|(Hash|Json) \}: [0-9]+ differ\.'
# A consumer acknowledges a batch that it failed to apply.
by_soak acknowledge_after_applying rabbitmq 'None, Search, Cut' "$lost"
by_soak confirms rabbitmq 'Binlog.*Rabbitmq, HalfOpen' "$lost"
by_soak outbox.holes rabbitmq 'Canal.*Cut' 'until the outbox is empty'
