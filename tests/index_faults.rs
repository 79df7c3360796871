//! The search server under other people's settings, templates and restores.
