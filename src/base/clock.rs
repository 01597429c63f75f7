//! The source of the current time, which is passed in so that tests can set it.

use std::sync::Arc;

use super::time::Moment;

#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Moment + Send + Sync>);

impl Clock {
    pub fn new(read: impl Fn() -> Moment + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    pub fn system() -> Self {
        Self::new(Moment::now)
    }

    pub fn now(&self) -> Moment {
        (self.0)()
    }
}
