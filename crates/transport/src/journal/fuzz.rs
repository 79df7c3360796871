use proptest::prelude::*;
use rowrelay_fuzz::{check, mutated, text};

use super::*;

#[test]
fn a_record_that_can_be_read_is_written_the_same_and_gives_a_lag() {
    let written = (text(), any::<u64>(), any::<i64>()).prop_map(|(key, version, written_at)| {
        let (key, version) = (Key::new(key), Version(version));
        let brief =
            Brief { key: key.clone(), version, op: Op::Update, written_at, traceparent: None };
        let record = Record::new("cache.a", &"a".parse().unwrap(), vec![brief]);
        let record = record.except(vec![key], Vec::new(), Vec::new(), Vec::new());
        serde_json::to_vec(&Record { at: DateTime::UNIX_EPOCH, ..record }).unwrap()
    });
    check(mutated(written), |bytes| {
        let Ok(record) = serde_json::from_slice::<Record>(&bytes) else { return };
        let again: Record = serde_json::from_slice(&serde_json::to_vec(&record).unwrap()).unwrap();
        assert_eq!(format!("{again:?}"), format!("{record:?}"));
        assert!(record.changes.iter().all(|brief| brief.seconds_until(record.at) >= 0.0));
    });
}
