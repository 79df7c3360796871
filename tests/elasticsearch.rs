//! What only Elasticsearch itself can show.
