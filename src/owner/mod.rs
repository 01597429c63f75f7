//! Tools for the owners of sites. Pure, and independent of the service.

pub mod directory;
pub mod generate;
pub mod lint;
pub mod logs;
