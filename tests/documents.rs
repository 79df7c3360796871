//! Documents and their mappings, as searches see them.
