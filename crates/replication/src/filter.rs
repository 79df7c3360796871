//! Canal's table filter.

use regex::{Regex, RegexSet, RegexSetBuilder};
use rowrelay_change::TableName;
use serde::Deserialize;

/// Regular expressions separated by commas. Each must match the whole of `schema.table`, ignoring case.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Filter(RegexSet);

impl Filter {
    pub fn matches(&self, schema: &str, table: &str) -> bool {
        !TableName::SERVER_SCHEMAS.contains(&schema)
            && !table.starts_with("rowrelay_")
            && self.0.is_match(&format!("{schema}.{table}"))
    }
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(list: String) -> Result<Filter, String> {
        // A properties file doubles its backslashes, and people paste the line as it stands there.
        // No table name holds a backslash, so that is never what they mean.
        let list = list.replace(r"\\", r"\");
        let bad = |error: regex::Error| format!("bad table filter: {error}");
        // A comma in brackets or after a backslash is one that follows an unfinished pattern.
        let (mut patterns, mut start) = (Vec::new(), 0);
        for (comma, _) in list.match_indices(',') {
            if Regex::new(&list[start..comma]).is_ok() {
                patterns.push(&list[start..comma]);
                start = comma + 1;
            }
        }
        Regex::new(&list[start..]).map_err(bad)?;
        patterns.push(&list[start..]);
        let patterns = patterns.into_iter().map(str::trim).filter(|pattern| !pattern.is_empty());
        let whole = RegexSetBuilder::new(patterns.map(|pattern| format!("^(?:{pattern})$")))
            .case_insensitive(true)
            .build();
        whole.map(Filter).map_err(bad)
    }
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use super::*;

    fn matching(filter: &str) -> Vec<&'static str> {
        let filter = Filter::try_from(filter.to_owned()).unwrap();
        let tables =
            ["shop.orders", "Shop.Orders_12", "shop2.orders", "shop.rowrelay_outbox", "mysql.user"];
        tables
            .into_iter()
            .filter(|name| {
                name.split_once('.').is_some_and(|(schema, table)| filter.matches(schema, table))
            })
            .collect()
    }

    #[test]
    fn each_pattern_must_match_a_whole_name_in_any_case() {
        assert_eq!(matching(r"shop\.orders"), ["shop.orders"]);
        assert_eq!(
            matching(r"shop\.orders_\d{1,2}, shop2\..*,"),
            ["Shop.Orders_12", "shop2.orders"]
        );
    }

    #[test]
    fn everything_leaves_out_our_tables_and_the_servers() {
        assert_eq!(matching(r".*\..*"), ["shop.orders", "Shop.Orders_12", "shop2.orders"]);
        assert_eq!(matching(r".*\\..*"), matching(r".*\..*"));
    }

    #[test]
    fn a_bracket_hides_no_later_pattern_and_lifts_no_anchor() {
        assert_eq!(matching(r"shop\.[(], shop2\.orders"), ["shop2.orders"]);
        assert!(Filter::try_from(")|(".to_owned()).is_err());
    }
}
