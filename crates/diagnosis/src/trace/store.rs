//! What one store holds for the row, and how that compares with MySQL.

use std::time::Duration;

use anyhow::Result;
use rowrelay_change::{Key, Row, SinkKind, SinkName, Version};
use rowrelay_engine::{Fault, Mirror, Pace, Reconciler, Sink};
use rowrelay_runtime::{explain, within};
use rowrelay_schema::Schema;
use rowrelay_state::sinks::{self, Phase};
use serde::Serialize;
use serde_json::Value;

use super::row::{InMysql, Located};
use crate::ask::ANSWER_LIMIT;
use crate::{Seen, Setup, markers};

/// How long a row that differs may take to arrive before it is called late.
const PATIENCE: Duration = Duration::from_secs(4);

/// One store's copy of the row.
#[derive(Serialize)]
pub struct InStore {
    pub sink: SinkName,
    pub state: State,
    /// The reason for the state. A row that differs has one only if a reconcile is owed.
    pub why: Option<String>,
    /// Whether its `where` keeps the row out.
    pub hidden: bool,
    pub fault: Option<Fault>,
    /// The names of the fields that differ.
    pub fields: Vec<String>,
    pub differences: Vec<FieldDifference>,
    /// What else differs, such as an entry's expiry, in words.
    pub notes: Vec<&'static str>,
    #[serde(flatten)]
    pub held: Seen<Held>,
}

/// How a store's copy compares with MySQL.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Same,
    /// It differs, and a change may be on its way.
    Late,
    /// It differs, and a reconcile is running or will start by itself.
    Reconciling,
    Differs,
    Unknown,
}

/// A field that differs. A side that has no such field is left out.
#[derive(Serialize)]
pub struct FieldDifference {
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Value>,
}

/// What a store that answers has for the key.
#[derive(Serialize)]
pub struct Held {
    pub version: Version,
    pub content: Option<Row>,
    /// The name of a cache's entry, unless that is the default.
    pub name: Option<String>,
    /// Why a cache that has the row on record has no content for it.
    pub absent: Option<&'static str>,
}

impl InStore {
    pub async fn read(setup: &Setup, mirror: &Mirror, located: &Located) -> InStore {
        let mut store = InStore {
            sink: mirror.name().clone(),
            state: State::Unknown,
            why: None,
            hidden: false,
            fault: None,
            fields: Vec::new(),
            differences: Vec::new(),
            notes: Vec::new(),
            held: Seen::ask("the store", Held::read(mirror, &located.key)).await,
        };
        match (&store.held, &located.schema, &located.mysql) {
            (Seen::Down { error }, ..) => store.why = Some(error.text.clone()),
            (_, Some(schema), Seen::Up(InMysql { row, .. })) => {
                store.hidden = row.as_ref().is_some_and(|row| mirror.hides(schema, row));
                let compare = store.compare(setup, mirror, schema, &located.key, row.as_ref());
                if let Err(error) = within(ANSWER_LIMIT, "the comparison", compare).await {
                    (store.state, store.why) = (State::Unknown, Some(explain(&error)));
                }
            }
            _ => store.why = Some("the row could not be read from MySQL".to_owned()),
        }
        if let (Seen::Up(held), SinkKind::Cache) = (&mut store.held, mirror.name().kind()) {
            held.take_out_bookkeeping();
        }
        store
    }

    pub fn version(&self) -> Option<Version> {
        let Seen::Up(held) = &self.held else { return None };
        Some(held.version)
    }

    pub fn content_mut(&mut self) -> Option<&mut Row> {
        let Seen::Up(held) = &mut self.held else { return None };
        held.content.as_mut()
    }

    async fn compare(
        &mut self,
        setup: &Setup,
        mirror: &Mirror,
        schema: &Schema,
        key: &Key,
        row: Option<&Row>,
    ) -> Result<()> {
        let reconciler = Reconciler { engine: &setup.engine, mirror, pace: &Pace::default() };
        let found = reconciler.verify_key(schema, key.clone(), PATIENCE).await?;
        let mut difference = None;
        if found.has_drift() || found.unjudged > 0 {
            // The row is compared once more afterwards, as a reconcile may have ended meanwhile.
            (self.state, self.why) = match owed(setup, mirror).await? {
                Some((state, why)) => (state, Some(why)),
                None if found.has_drift() => (State::Differs, None),
                None => (State::Late, found.behind),
            };
            difference = mirror.compare(schema, vec![key.clone()]).await?.pop();
        }
        let held = Held::read(mirror, key).await?;
        match difference {
            None => (self.state, self.why) = (State::Same, None),
            Some(difference) => {
                let expected = row.map(|row| {
                    mirror.store.expected(schema, key, schema.present(row).into_owned())
                });
                self.fault = Some(difference.fault);
                self.list(difference.fields, expected.and_then(Result::ok), held.content.as_ref());
            }
        }
        self.held = Seen::Up(held);
        Ok(())
    }

    fn list(&mut self, fields: Vec<String>, expected: Option<Row>, held: Option<&Row>) {
        for field in fields {
            match markers::meaning(&field).filter(|_| self.sink.kind() == SinkKind::Cache) {
                Some(meaning) => self.notes.push(meaning),
                None => {
                    let [expected, held] =
                        [expected.as_ref(), held].map(|row| row?.get(&field).cloned());
                    self.fields.push(field.clone());
                    self.differences.push(FieldDifference { field, expected, held });
                }
            }
        }
    }
}

/// The state of a row that differs while its store is owed a reconcile, with the reason.
///
/// This is asked after the comparison, since a store may be replaced while that waits.
async fn owed(setup: &Setup, mirror: &Mirror) -> Result<Option<(State, String)>> {
    let generation = mirror.store.generation(&mirror.origin().await?).await?;
    let record = sinks::state(mirror.database(), mirror.name()).await?;
    let reason = match (record.reason.as_deref(), &record.generation) {
        (_, None) => "first load",
        (_, known) if *known != generation.map(|now| now.0) => {
            "the store was replaced or restarted"
        }
        (reason, _) if record.is_owed() => reason.unwrap_or_default(),
        _ => return Ok(None),
    };
    Ok(Some(match (record.phase(), setup.reconciles_automatically) {
        (Phase::Reconciling, _) => {
            (State::Reconciling, format!("a reconcile is running: {reason}"))
        }
        (_, true) => (State::Reconciling, format!("a reconcile is due: {reason}")),
        (_, false) => (State::Differs, format!("it needs a backfill: {reason}")),
    }))
}

impl Held {
    async fn read(mirror: &Mirror, key: &Key) -> Result<Held> {
        let held = mirror.store.read(std::slice::from_ref(key)).await?.pop().unwrap_or_default();
        Ok(Held { version: held.version, content: held.content, name: None, absent: None })
    }

    /// Leaves as the content what a reader of the cache would get.
    fn take_out_bookkeeping(&mut self) {
        let Some(mut content) = self.content.take() else { return };
        self.name = content.get(markers::NAME).and_then(|name| name.as_str()).map(String::from);
        let absent = match (content.get(markers::DIGEST), content.get(markers::EXPIRED)) {
            (Some(_), _) => "no entry: this cache only invalidates",
            (_, Some(_)) => "no entry: it has expired",
            _ => "no entry, but the row is counted",
        };
        // What stands where a JSON object should be is content, though it has a marker for a name.
        content.retain(|field, _| {
            field == markers::TEXT
                || (field != markers::EXPIRED && markers::meaning(field).is_none())
        });
        self.content = Some(content).filter(|content| !content.is_empty());
        self.absent = self.content.is_none().then_some(absent);
    }
}
