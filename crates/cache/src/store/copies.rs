//! On a cluster, copies each column's groups from the slot where they are counted to their public name.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};
use redis::Cmd;
use rowrelay_engine::WrongCount;
use uuid::Uuid;

use super::{CacheStore, SCRIPT_ROWS};
use crate::backlog::Backlog;
use crate::layout::{COPIED, COPYING, absent_beside};
use crate::scripts::{self, With};

/// Others overtake a copy, or a check of one, only by finishing theirs within its few calls.
const ATTEMPTS: usize = 100;

impl CacheStore {
    pub(super) async fn copy_counts(&self) -> Result<()> {
        if !self.client.is_cluster() {
            return Ok(());
        }
        let mut backlog = Backlog::new(&self.client, &self.layout, COPYING, "");
        while let Some(members) = backlog.next().await? {
            let mut columns = BTreeMap::<&str, Option<Vec<&str>>>::new();
            for member in &members {
                match member.split_once('\0') {
                    Some((column, value)) => {
                        columns
                            .entry(column)
                            .or_insert(Some(Vec::new()))
                            .iter_mut()
                            .for_each(|it| it.push(value));
                    }
                    None => drop(columns.insert(member, None)),
                }
            }
            for (column, values) in columns {
                self.copy(column, values.as_deref()).await?;
            }
        }
        Ok(())
    }

    /// The groups that readers get wrong, although they were counted rightly.
    pub(super) async fn wrong_copies(&self) -> Result<Vec<WrongCount>> {
        let mut wrong = Vec::new();
        for column in self.settings.count_by.iter().filter(|_| self.client.is_cluster()) {
            self.copy_counts().await?;
            let public = self.layout.public_groups(column);
            self.client
                .query_all::<()>(vec![Cmd::persist(&public), Cmd::persist(self.tokens(column))])
                .await?;
            let [counted, copied] = [self.layout.groups(column), public].map(Cmd::hgetall);
            let counted: HashMap<String, String> = self.client.query(counted).await?;
            let copied: HashMap<String, String> = self.client.query(copied).await?;
            let values = BTreeSet::from_iter(counted.keys().chain(copied.keys()));
            let suspects = values.into_iter().filter(|&it| counted.get(it) != copied.get(it));
            for suspects in Vec::from_iter(suspects.map(String::as_str)).chunks(SCRIPT_ROWS) {
                wrong.extend(self.confirm_wrong(column, suspects).await?);
            }
        }
        Ok(wrong)
    }

    /// Copies these groups, or all. The token keeps an older reading from replacing a newer one.
    async fn copy(&self, column: &str, values: Option<&[&str]>) -> Result<()> {
        let (counted, public) = (self.layout.groups(column), self.layout.public_groups(column));
        for _ in 0..ATTEMPTS {
            let token = self.token(column).await?;
            let sizes: Vec<(String, String)> = match values {
                Some(values) => {
                    let values_and_sizes = values.iter().zip(self.sizes(&counted, values).await?);
                    values_and_sizes.map(|(&value, size)| (value.to_owned(), size)).collect()
                }
                None => self.client.query(Cmd::hgetall(&counted)).await?,
            };
            let tokens = self.tokens(column);
            let call = scripts::COPY.call(&[&public, &tokens, &absent_beside(&tokens)]);
            let call =
                call.with((column, token, Uuid::new_v4().to_string(), values.is_none(), sizes));
            if self.client.query(call).await? {
                return Ok(());
            }
        }
        bail!("other processes kept overtaking the copy of `{public}`")
    }

    /// While the token stays the same, a group that does not await copying must equal its copy.
    async fn confirm_wrong(&self, column: &str, values: &[&str]) -> Result<Vec<WrongCount>> {
        let (counted, public) = (self.layout.groups(column), self.layout.public_groups(column));
        for _ in 0..ATTEMPTS {
            let token = self.token(column).await?;
            let copied = self.sizes(&public, values).await?;
            let settled =
                self.layout.call(&scripts::SETTLED, [counted.clone()]).with((column, values));
            let settled: Vec<Option<String>> = self.client.query(settled).await?;
            if self.token(column).await? == token {
                let size = |size: String| if size.is_empty() { "0".to_owned() } else { size };
                let wrong = |((&value, copied), right): ((&&str, String), Option<String>)| {
                    let (right, group) =
                        (right.filter(|it| *it != copied)?, Some((column.into(), value.into())));
                    Some(WrongCount { group, right: size(right), published: size(copied) })
                };
                return Ok(values.iter().zip(copied).zip(settled).filter_map(wrong).collect());
            }
        }
        bail!("`{public}` changed too often to be checked")
    }

    /// Each is empty if there is no such group.
    async fn sizes(&self, hash: &str, values: &[&str]) -> Result<Vec<String>> {
        let sizes: Vec<Option<String>> =
            self.client.query(redis::cmd("HMGET").with((hash, values))).await?;
        Ok(sizes.into_iter().map(Option::unwrap_or_default).collect())
    }

    async fn token(&self, column: &str) -> Result<String> {
        let token: Option<String> =
            self.client.query(Cmd::hget(self.tokens(column), column)).await?;
        Ok(token.unwrap_or_default())
    }

    fn tokens(&self, column: &str) -> String {
        self.layout.beside(&self.layout.public_groups(column)) + COPIED
    }
}
