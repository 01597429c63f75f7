//! Parsers of what sites and callers send. Pure: no I/O, no clock, no async.

pub mod compare;
pub mod page;
pub mod robots;
pub mod sitemap;
pub mod url;
pub mod usage;
pub mod web_page;
