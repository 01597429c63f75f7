//! One robots.txt service for a fleet of crawlers.

pub mod page;
pub mod robots;
pub mod time;
pub mod usage;
