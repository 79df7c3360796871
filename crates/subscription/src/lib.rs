//! The subscription sink: one message for each change that a subscriber wants.

mod canal;
mod cloudevents;
mod columns;
mod format;
mod queues;
mod settings;
mod subscription;

pub use queues::watch_queues;
pub use settings::Settings;
pub use subscription::Subscription;
