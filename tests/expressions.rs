//! Expressions, against MySQL's own answers.
