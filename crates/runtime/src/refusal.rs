/// A fault that waiting will not mend. Its text names the cause, and what the operator must do.
/// `status` shows the first sentence as the problem, and any others as the next step.
///
/// The part that meets it keeps trying, so that it resumes as soon as the operator has acted.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Refusal {
    pub scope: Scope,
    pub text: String,
}

/// How much a [`Refusal`] stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One table, sink or source waits, and the others run.
    Part,
    /// The config is wrong, or the installation is another's. `run` does not start.
    All,
}

impl Refusal {
    /// Whether `error` is a refusal that must keep `run` from starting.
    pub fn stops_all(error: &anyhow::Error) -> bool {
        error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.scope == Scope::All)
    }
}

/// Returns a [`Refusal`](crate::Refusal) of one table, sink or source from the enclosing function.
#[macro_export]
macro_rules! refuse {
    ($($text:tt)*) => {
        return Err($crate::Refusal { scope: $crate::Scope::Part, text: format!($($text)*) }.into())
    };
}

/// Returns a [`Refusal`](crate::Refusal) that keeps `run` from starting.
#[macro_export]
macro_rules! refuse_all {
    ($($text:tt)*) => {
        return Err($crate::Refusal { scope: $crate::Scope::All, text: format!($($text)*) }.into())
    };
}
