//! The search server's answers, and what its errors mean for whoever must act on them.

use anyhow::{Error, Result, anyhow};
use bytes::Bytes;
use rowrelay_runtime::refuse;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// How much is kept of each end of a long reason. Its middle is then a value, which must not crowd
/// out the cause.
const END_CHARS: usize = 150;

/// The status and body of one answer.
pub struct Reply {
    pub status: u16,
    /// Whether the size of the body was known before it was read.
    pub(crate) told_length: bool,
    pub(crate) body: Bytes,
}

/// An error as the server reports it, for a request or for one item of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub r#type: String,
    reason: Option<String>,
    caused_by: Option<Box<Cause>>,
}

impl Reply {
    /// The body of a success. A failure shows no text that may quote a row.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.is_success() {
            return Err(self.cause().into_error(self.status));
        }
        serde_json::from_slice(&self.body)
            .map_err(|_| anyhow!("the search server's answer is not what was expected"))
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// For calls that carry no row, whose error is safe to show in full.
    pub(crate) fn succeeded(&self) -> Result<()> {
        if self.is_success() {
            return self.json::<serde::de::IgnoredAny>().map(drop);
        }
        let (status, cause) = (self.status, self.cause());
        cause.refuse_if_lasting(status)?;
        Err(anyhow!("the search server answered {status} {}: {}", cause.r#type, cause.to_text()))
    }

    pub(crate) fn cause(&self) -> Cause {
        #[derive(Deserialize)]
        struct Failure {
            error: Cause,
        }
        serde_json::from_slice(&self.body).map(|Failure { error }| error).unwrap_or_default()
    }
}

impl Cause {
    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or(&self.r#type)
    }

    /// Every reason, the root cause first. It may quote a row.
    pub fn to_text(&self) -> String {
        let reason = self.reason();
        let mut middle = reason.char_indices().map(|(at, _)| at);
        let own = match (middle.nth(END_CHARS), middle.nth_back(END_CHARS)) {
            (Some(from), Some(to)) => format!("{}…{}", &reason[..from], &reason[to..]),
            _ => reason.to_owned(),
        };
        match self.caused_by.as_ref().map(|cause| cause.to_text()) {
            Some(root) if !own.ends_with(&root) => format!("{root}; {own}"),
            _ => own,
        }
    }

    /// Names only the error's type, unless that is one whose reason never quotes a row.
    pub fn into_error(self, status: u16) -> Error {
        let passing = || anyhow!("the search server answered {status} {}", self.r#type);
        self.refuse_if_lasting(status).err().unwrap_or_else(passing)
    }

    /// Refuses the errors that only an operator can end.
    pub fn refuse_if_lasting(&self, status: u16) -> Result<()> {
        let (kind, reason) = (self.r#type.as_str(), self.reason());
        match (status, kind) {
            (401, _) => refuse!(
                "the search server refused the sign-in. Check the user and password in \
                 ELASTICSEARCH_URL, or whether ELASTICSEARCH_API_KEY is wrong or has expired"
            ),
            // A cluster that has no leader reports a block too, and ends that by itself.
            (403 | 429, "cluster_block_exception") => refuse!(
                "the search server blocks the index ({kind}: {reason}). Lift the block; if a full \
                 disk set it, free some space"
            ),
            (403, "security_exception") => refuse!(
                "Rowrelay lacks a privilege on the search server: {reason}. Grant `manage`, `read` \
                 and `write` as in docs/search-servers.md"
            ),
            (_, "index_closed_exception") => refuse!("the index is closed ({kind}). Open it"),
            _ => Ok(()),
        }
    }
}
