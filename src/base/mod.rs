//! Small tools that know nothing of crawling.

pub mod clock;
pub mod digest;
pub(crate) mod lines;
pub(crate) mod offload;
pub(crate) mod quote;
pub(crate) mod simd;
pub mod time;
