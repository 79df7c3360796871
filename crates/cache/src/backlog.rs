//! Work that a script has put on record for other slots. Whoever finds it does it, so a kill loses none.

use anyhow::Result;

use crate::Client;
use crate::layout::Layout;
use crate::scripts::{self, With};

const PAGE: usize = 1000;

/// One pass through a backlog.
pub struct Backlog<'a> {
    client: &'a Client,
    layout: &'a Layout,
    name: &'a str,
    config_hash: &'a str,
    due_by: String,
    /// The last page, with each member's score.
    page: Vec<(String, String)>,
    is_last_page: bool,
    /// How many members there were at the last step, due or not.
    pub left: u64,
}

impl<'a> Backlog<'a> {
    /// With a `config_hash`, it is empty once the cache has been rebuilt for another config.
    pub fn new(
        client: &'a Client,
        layout: &'a Layout,
        name: &'a str,
        config_hash: &'a str,
    ) -> Self {
        let (due_by, page) = ("+inf".to_owned(), Vec::new());
        Backlog { client, layout, name, config_hash, due_by, page, is_last_page: false, left: 0 }
    }

    pub fn due_by(self, score: u128) -> Self {
        Backlog { due_by: score.to_string(), ..self }
    }

    /// Strikes out the page that it last gave, and gives the next.
    pub async fn next(&mut self) -> Result<Option<Vec<String>>> {
        let wanted = if self.is_last_page { 0 } else { PAGE };
        let step = self.layout.call(&scripts::BACKLOG, []);
        let step = step.with((self.name, self.config_hash, &self.due_by, wanted, &self.page));
        (self.left, self.page) = self.client.query(step).await?;
        self.is_last_page = self.page.len() < PAGE;
        let members = Vec::from_iter(self.page.iter().map(|(member, _)| member.clone()));
        Ok(Some(members).filter(|members| !members.is_empty()))
    }
}
