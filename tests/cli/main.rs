//! The commands of the built program, against a running service and loopback sites.

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod check;
mod complaint;
mod connection;
mod history;
mod lists;
mod overrides;
mod owners;
mod reports;
mod shell;
mod sitemaps;
