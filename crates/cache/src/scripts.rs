//! The Lua scripts. Those in `lua/home` run in the slot of a cache's bookkeeping, and those in
//! `lua/slot` beside its entries.

use std::sync::OnceLock;

use redis::{Cmd, ToRedisArgs};

pub struct Script {
    code: &'static str,
    hash: OnceLock<String>,
}

macro_rules! scripts {
    ($($name:ident = $($file:literal)+;)*) => {
        $(pub static $name: Script = Script {
            code: concat!(include_str!("../lua/record.lua") $(, include_str!(concat!("../lua/", $file, ".lua")))+),
            hash: OnceLock::new(),
        };)*
        static ALL: &[&Script] = &[$(&$name),*];
    };
}

scripts! {
    AMEND = "home/prelude" "home/amend";
    APPLY = "home/prelude" "home/apply";
    BACKLOG = "home/prelude" "home/backlog";
    CONVERT = "home/prelude" "home/convert";
    DISOWN = "home/prelude" "home/disown";
    GROUPS = "home/prelude" "home/groups";
    LINK = "home/prelude" "home/link";
    LIST = "home/prelude" "home/list";
    RAISE = "home/prelude" "home/raise";
    REBUILD = "home/prelude" "home/rebuild";
    RECOUNT = "home/prelude" "home/recount";
    SCHEDULE = "home/prelude" "home/schedule";
    SEIZE = "home/prelude" "home/seize";
    SETTLED = "home/prelude" "home/settled";
    SPELL = "home/prelude" "home/spell";
    WITHHOLD = "home/prelude" "home/withhold";
    COPY = "slot/copy";
    ERASE = "slot/erase";
    EVICT = "slot/evict";
    PLACE = "slot/place";
    READ = "slot/read";
    RELEASE = "slot/release";
    TRY = "slot/try";
}

impl Script {
    /// The start of a call, which goes on with the arguments.
    pub fn call(&self, keys: &[impl AsRef<str>]) -> Cmd {
        let mut call = redis::cmd("EVALSHA");
        call.arg(self.hash()).arg(keys.len());
        keys.iter().for_each(|key| _ = call.arg(key.as_ref()));
        call
    }

    fn hash(&self) -> &str {
        self.hash.get_or_init(|| redis::Script::new(self.code).get_hash().to_owned())
    }
}

/// The code to load into a server that does not know this hash.
pub fn code(hash: &[u8]) -> Option<&'static str> {
    ALL.iter().find(|script| script.hash().as_bytes() == hash).map(|script| script.code)
}

/// Adds arguments to a command that is passed on by value.
pub trait With {
    fn with(self, arguments: impl ToRedisArgs) -> Cmd;
}

impl With for Cmd {
    fn with(mut self, arguments: impl ToRedisArgs) -> Cmd {
        self.arg(arguments);
        self
    }
}
