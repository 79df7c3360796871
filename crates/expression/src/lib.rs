//! The config's expression language.
//!
//! minijinja parses it and supplies most filters. Its operators cannot be replaced, and know neither
//! NULL nor DECIMAL, so this crate evaluates the parsed tree itself.

mod arithmetic;
mod comparison;
mod condition;
mod decimal;
mod evaluate;
mod facts;
mod field;
mod filters;
mod inference;
mod mistakes;
mod omission;
mod parse;
mod revision;
mod template;
mod tree;
mod types;
mod value;
mod vocabulary;

pub use crate::condition::Expression;
pub use crate::facts::{Facts, Tier};
pub use crate::field::Field;
pub use crate::template::Template;
pub use crate::types::{Range, Type};

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
