//! Lists, by name alone, every key that has a value and went into no section.

use super::notes::Notes;
use super::properties::Properties;

/// How some keys start, and what takes their place. The first that fits counts.
#[rustfmt::skip]
const REMARKS: &[(&[&str], &str)] = &[
    (
        &["canal.instance.dbUsername", "canal.instance.dbPassword", "canal.instance.master.ssl", "canal.instance.pwdPublicKey"],
        "The account and its TLS settings go in DATABASE_URL. It must also be able to write Rowrelay's own tables.",
    ),
    (&["canal.instance.standby."], "Point DATABASE_URL at an address that follows the primary."),
    (
        &["canal.zkServers"],
        "Rowrelay does not register in ZooKeeper, so clients must be given its address. A second `rowrelay run` stands by.",
    ),
    (&["canal.instance.rds.", "canal.aliyun."], "Binlogs that were archived are not fetched."),
    (&["canal.admin.manager"], "What canal-admin keeps was not read, and may differ from these files."),
    (&["canal.metrics."], "A [console] section serves the metrics."),
    (
        &["canal.mq.partition", "canal.mq.dynamicTopicPartitionNum", "canal.mq.database.hash"],
        "There are no partitions. Each row's changes stay in order.",
    ),
];

/// These tune Canal's own workings or its brokers' clients, and are listed by how they start.
#[rustfmt::skip]
const TUNING: &[&str] = &[
    "canal.admin.", "canal.auto.", "canal.conf.", "canal.file.", "canal.id", "canal.instance.binlog.",
    "canal.instance.connectionCharset", "canal.instance.detecting.", "canal.instance.enableDruid",
    "canal.instance.fallbackIntervalInSeconds", "canal.instance.filter.druid.", "canal.instance.filter.query.",
    "canal.instance.filter.table.error", "canal.instance.get.", "canal.instance.global.", "canal.instance.gtidon",
    "canal.instance.memory.", "canal.instance.multi.", "canal.instance.mysql.slaveId", "canal.instance.network.",
    "canal.instance.parser.", "canal.instance.transaction.", "canal.instance.tsdb.", "canal.mq.", "canal.register.",
    "canal.withoutNetty", "canal.zookeeper.", "kafka.", "pulsarmq.", "rabbitmq.", "rocketmq.",
];

pub fn list(properties: &Properties, notes: &mut Notes) {
    let (file, mut keys) = (&properties.file, properties.unasked());
    for (starts, remark) in REMARKS {
        let fits = |key: &mut &str| starts.iter().any(|start| key.starts_with(start));
        let found = Vec::from_iter(keys.extract_if(.., fits));
        if !found.is_empty() {
            notes.add(file, format!("{}: {remark}", found.join(", ")));
        }
    }
    let mut tuning = Vec::new();
    for start in TUNING {
        if keys.extract_if(.., |key| key.starts_with(start)).count() > 0 {
            tuning.push(if start.ends_with('.') {
                format!("{start}*")
            } else {
                (*start).to_owned()
            });
        }
    }
    if !tuning.is_empty() {
        notes.add(file, format!("Settings of Canal's own workings: {}.", tuning.join(", ")));
    }
    if !keys.is_empty() {
        notes.add(file, format!("Other settings, which have no effect here: {}.", keys.join(", ")));
    }
}
