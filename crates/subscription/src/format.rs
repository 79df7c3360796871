use anyhow::{Context, Result, ensure};
use rowrelay_change::{Change, LoggedDdl, Op};
use rowrelay_expression::Tier;
use rowrelay_mysql::{Table, zone};
use rowrelay_rabbitmq::Outgoing;
use rowrelay_schema::{Kind, Schema, Zone};
use serde::{Deserialize, Serialize};

use crate::{canal, cloudevents};

const VERSION_HEADER: &str = "rowrelay-version";
const CANAL_TYPE: &str = "text/plain";
/// How Java serializes a `java.lang.Long`, up to its value.
const JAVA_LONG: &[u8] = b"\xac\xed\x00\x05sr\x00\x0ejava.lang.Long\x3b\x8b\xe4\x90\xcc\x8f\x23\xdf\x02\x00\x01J\x00\x05value\
    xr\x00\x10java.lang.Number\x86\xac\x95\x1d\x0b\x94\xe0\x8b\x02\x00\x00xp";

/// The form of a subscription's messages.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Cloudevents,
    Canal,
    Id,
    JavaLong,
}

/// A change, with what is known about where it is from.
pub struct Event<'a> {
    /// As it travelled.
    pub change: &'a Change,
    /// As sinks and expressions see it.
    pub presented: &'a Change,
    pub schema: &'a Schema,
    pub database: &'a str,
    pub tier: Tier,
    /// The zone in which Canal's format shows a TIMESTAMP.
    pub zone: Option<Zone>,
}

impl Format {
    pub fn check(self, schema: &Schema) -> Result<()> {
        let one_integer = matches!(schema.key.as_slice(), [column] if column.kind == Kind::Integer);
        ensure!(
            one_integer || matches!(self, Format::Cloudevents | Format::Canal),
            "this format needs a key of one integer column"
        );
        Ok(())
    }

    /// The zone for [`Event::zone`]: the config's, or else the server's.
    pub async fn zone(self, table: &Table) -> Result<Option<Zone>> {
        Ok(match (self, table.zone) {
            (Format::Canal, None) => Some(zone::of_server(&table.database).await?),
            (_, configured) => configured,
        })
    }

    /// Canal tells of a change of the primary key in one update. The other formats keep the delete
    /// and the insert. `None` for a change that is part of another.
    pub fn arrange(self, change: Change) -> Option<Change> {
        match (self, change.op) {
            _ if change.moved.is_none() => Some(change),
            (Format::Canal, Op::Delete) => None,
            (Format::Canal, _) => Some(Change { op: Op::Update, ..change }),
            _ => Some(Change { old: None, moved: None, ..change }),
        }
    }

    /// Only Canal's format has a message for DDL.
    pub fn write_ddl(
        self,
        ddl: &LoggedDdl,
        routing_key: impl FnOnce() -> Result<String>,
    ) -> Result<Option<Outgoing>> {
        let Format::Canal = self else { return Ok(None) };
        let routing_key = routing_key()?;
        ensure!(routing_key.len() <= 255, "its routing key is over 255 bytes");
        Ok(Some(Outgoing {
            id: ddl.id,
            routing_key,
            content_type: Some(CANAL_TYPE.into()),
            headers: vec![(VERSION_HEADER, ddl.version.to_string())],
            body: to_json(&canal::of_ddl(ddl))?,
        }))
    }

    pub fn write(self, event: &Event, routing_key: String) -> Result<Outgoing> {
        ensure!(routing_key.len() <= 255, "its routing key is over 255 bytes");
        let change = event.change;
        let mut headers = vec![(VERSION_HEADER, change.version.to_string())];
        headers.extend(
            change.traceparent.as_ref().map(|parent| ("traceparent", parent.as_str().to_owned())),
        );
        let id = || change.key.as_str().parse::<i64>().context("its key does not fit a Java long");
        let (content_type, body) = match self {
            Format::Cloudevents => {
                ("application/cloudevents+json", to_json(&cloudevents::of(event))?)
            }
            Format::Canal => (CANAL_TYPE, to_json(&canal::of(event)?)?),
            Format::Id => {
                headers.push(("__TypeId__", "java.lang.Long".to_owned()));
                ("application/json", id()?.to_string().into_bytes())
            }
            Format::JavaLong => {
                ("application/x-java-serialized-object", [JAVA_LONG, &id()?.to_be_bytes()].concat())
            }
        };
        // Past this the broker closes the channel, on every retry.
        ensure!(body.len() <= 15 << 20, "its message is over 15 MiB");
        Ok(Outgoing {
            id: change.id,
            routing_key,
            content_type: Some(content_type.into()),
            headers,
            body,
        })
    }
}

fn to_json(message: &impl Serialize) -> Result<Vec<u8>> {
    // Most messages fit, and so are not copied as they grow.
    let mut body = Vec::with_capacity(1024);
    serde_json::to_writer(&mut body, message)?;
    Ok(body)
}
