//! The roles, sinks and stores that the soak runs on each transport.

use super::accounts::{GUESTS, MEMBERS};
use super::baskets;
use crate::chaos::traffic::PAYMENTS;
use crate::support::deployment::Kind;
use crate::support::servers::Server::{self, Mysql, Rabbitmq, Redis, Search};
use crate::support::world::World;

/// The failpoints between the steps in which a cache is written, on a cluster or with a template.
pub const CACHE_STEPS: [&str; 2] = ["cache.before_entries", "cache.before_follow_up"];

/// The tables that the subscriber and the Canal client follow.
pub const FOLLOWED: [&str; 2] = ["tb_hotel", "items"];

const SINKS: [&str; 13] = [
    "search.{name}",
    "cache.{name}-row",
    "search.{name}-item",
    "cache.{name}-item",
    "search.{name}-baskets",
    "cache.{name}-member",
    "cache.{name}-member-page",
    "cache.{name}-guest",
    "cache.{name}-guest-page",
    "search.{name}-payment",
    "cache.{name}-payment",
    "subscription.all.tb_hotel",
    "subscription.all.items",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Rabbitmq,
    Direct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// With the console.
    Api,
    Relay,
    Binlog,
    Sinks,
    /// The three above in one process, as the direct transport needs them.
    Engine,
    Canal,
    Backfill,
}

/// A role, and which of its instances.
pub type Who = (Role, usize);

/// One table's or view's copy in one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub table: &'static str,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Index,
    /// By the row's id.
    Hash,
    /// By the row's username.
    Json,
    /// By the row's username, and filled by the application.
    Invalidate,
}

impl Transport {
    pub fn instances(self) -> impl Iterator<Item = Who> {
        let roles: &[Role] = match self {
            Transport::Rabbitmq => {
                &[Role::Api, Role::Relay, Role::Binlog, Role::Sinks, Role::Canal]
            }
            Transport::Direct => &[Role::Api, Role::Engine, Role::Canal],
        };
        roles.iter().flat_map(|&role| [(role, 0), (role, 1)]).chain([(Role::Backfill, 0)])
    }

    pub fn servers(self) -> &'static [Server] {
        match self {
            Transport::Rabbitmq => &Server::ALL,
            Transport::Direct => &[Mysql, Redis, Search],
        }
    }

    pub fn sinks(self) -> &'static [&'static str] {
        match self {
            Transport::Rabbitmq => &SINKS,
            Transport::Direct => &SINKS[..Store::ALL.len()],
        }
    }
}

impl Role {
    /// What follows `--role`.
    pub fn argument(self) -> &'static str {
        match self {
            Role::Api => "api,console",
            Role::Relay => "relay",
            Role::Binlog => "binlog",
            Role::Sinks => "sinks",
            Role::Engine => "relay,binlog,sinks",
            Role::Canal => "canal",
            Role::Backfill => unreachable!("a backfill is a command of its own"),
        }
    }

    /// Those that its work needs.
    pub fn servers(self) -> &'static [Server] {
        match self {
            Role::Api | Role::Canal => &[Mysql],
            Role::Relay | Role::Binlog => &[Mysql, Rabbitmq],
            Role::Sinks => &Server::ALL,
            Role::Engine | Role::Backfill => &[Mysql, Redis, Search],
        }
    }

    pub fn writes_changes(self) -> bool {
        matches!(self, Role::Sinks | Role::Engine)
    }

    /// Its failpoints, but for [`CACHE_STEPS`].
    pub fn steps(self) -> Vec<&'static str> {
        let relay = [
            "relay.after_read",
            "relay.after_confirms",
            "refresh.after_draw",
            "refresh.before_read",
        ];
        let binlog = ["binlog.after_read", "binlog.after_draw", "binlog.before_checkpoint"];
        let stores = [
            "search.before_write",
            "search.after_write",
            "cache.before_write",
            "consumer.before_ack",
        ];
        let publisher = ["publisher.after_send"];
        match self {
            Role::Api => vec!["api.before_commit", "api.after_commit"],
            Role::Relay => [&relay[..], &publisher].concat(),
            Role::Binlog => [&binlog[..], &publisher].concat(),
            Role::Sinks => [&stores[..], &["subscription.before_publish"]].concat(),
            Role::Engine => [&relay[..], &binlog, &publisher, &stores].concat(),
            Role::Canal => vec!["canal.before_cursor"],
            Role::Backfill => vec!["reconcile.after_chunk", "reconcile.after_scan_page"],
        }
    }
}

impl Store {
    pub const VIEW: Store = Store { table: baskets::NAME, format: Format::Index };
    /// It forgets deletes at once, and refuses the poison rows.
    pub const ITEM_INDEX: Store = Store { table: "items", format: Format::Index };
    pub const ALL: [Store; 11] = [
        Store { table: "tb_hotel", format: Format::Index },
        Store { table: "tb_hotel", format: Format::Hash },
        Store::ITEM_INDEX,
        Store { table: "items", format: Format::Hash },
        Store::VIEW,
        Store { table: MEMBERS, format: Format::Json },
        Store { table: MEMBERS, format: Format::Invalidate },
        Store { table: GUESTS, format: Format::Json },
        Store { table: GUESTS, format: Format::Invalidate },
        Store { table: PAYMENTS, format: Format::Index },
        Store { table: PAYMENTS, format: Format::Hash },
    ];

    pub fn caches() -> impl Iterator<Item = Store> {
        Store::ALL.into_iter().filter(|store| store.is_cache())
    }

    pub fn of(format: Format) -> impl Iterator<Item = Store> {
        Store::ALL.into_iter().filter(move |store| store.format == format)
    }

    pub fn is_cache(self) -> bool {
        self.format != Format::Index
    }

    pub fn has_ttl(self) -> bool {
        matches!((self.table, self.format), ("items", Format::Hash) | (GUESTS, Format::Json))
    }

    /// Whether one script writes an entry, its version and the counts.
    pub fn is_written_at_once(self, world: &World) -> bool {
        self.format == Format::Hash && world.deployment().is_none_or(|it| it.kind == Kind::Sentinel)
    }

    /// Its index or prefix.
    pub fn name(self) -> &'static str {
        match (self.table, self.format) {
            ("items", _) => "{name}-item",
            (PAYMENTS, _) => "{name}-payment",
            (baskets::NAME, _) => "{name}-baskets",
            (MEMBERS, Format::Json) => "{name}-member",
            (MEMBERS, _) => "{name}-member-page",
            (GUESTS, Format::Json) => "{name}-guest",
            (GUESTS, _) => "{name}-guest-page",
            (_, Format::Index) => "{name}",
            _ => "{name}-row",
        }
    }

    pub fn kind(self) -> &'static str {
        if self.is_cache() { "cache" } else { "search" }
    }

    /// What follows `--sink`.
    pub fn argument(self, world: &World) -> String {
        match self.format {
            Format::Index | Format::Hash => self.kind().to_owned(),
            Format::Json | Format::Invalidate => world.fill(self.name()),
        }
    }

    /// The Redis key for an id or a username, both of which start with a digit.
    pub fn key(self, world: &World, row: &str) -> String {
        world.fill(&format!("{}:{row}", self.name()))
    }

    /// The Redis key of its total.
    pub fn count(self, world: &World) -> String {
        world.fill(&format!("{{name}}:{}:count", self.name()))
    }
}
