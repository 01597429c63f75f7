//! One robots.txt service for a fleet of crawlers.

pub mod robots;
pub mod time;
