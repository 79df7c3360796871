//! Refuses the field names that would fail the index, or every row.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{Source, paths};
use crate::Settings;
use crate::document::Fit;

/// The fields that some release of Elasticsearch or OpenSearch keeps for itself.
const RESERVED: [&str; 19] = [
    "_data_stream_timestamp",
    "_doc_count",
    "_feature",
    "_field_names",
    "_id",
    "_ignored",
    "_ignored_source",
    "_index",
    "_index_mode",
    "_inference_fields",
    "_nested_path",
    "_primary_term",
    "_routing",
    "_seq_no",
    "_source",
    "_tier",
    "_tsid",
    "_type",
    "_version",
];

pub(super) fn check(settings: &Settings, sources: &[Source]) -> Result<()> {
    let mut names = BTreeSet::new();
    for Source { name, .. } in sources {
        let mend = || {
            format!(
                "give it another name in `search.fields`, where a column is `row['{name}']`, or exclude it"
            )
        };
        let first = name.split('.').next().unwrap_or(name);
        ensure!(
            !RESERVED.contains(&first),
            "the search server reserves the field name `{first}`; {}",
            mend()
        );
        ensure!(
            !name.starts_with("_rowrelay_"),
            "Rowrelay reserves the field name `{name}`; {}",
            mend()
        );
        ensure!(
            name.split('.').all(|part| !part.trim().is_empty()),
            "the search server takes no field named `{name}`, which is blank before or after a dot; {}",
            mend()
        );
        ensure!(
            names.insert(*name),
            "the field `{name}` is in both `search.fields` and `search.extra`"
        );
    }
    for name in &names {
        for parent in paths::ancestors(name).filter(|parent| names.contains(parent)) {
            ensure!(
                matches!(settings.fit(parent), Some(Fit::Object)),
                "the fields `{parent}` and `{name}` cannot share an index, where a dot makes `{parent}` an object; \
                 give one another name in `search.fields`, where a column is `row['{name}']`, or exclude it"
            );
        }
    }
    Ok(())
}
