//! MySQL under other people's settings.
