//! Staging beside production.
