//! The built program, from outside. It runs on SQLite, or on Postgres under `scripts/with-postgres`.
//! Tests that only Postgres can pass are ignored unless asked for.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod audits;
mod bodies;
mod caching;
mod clock_steps;
mod connections;
mod crawlers;
mod crowds;
mod damage;
mod database;
mod deployment;
mod exports;
mod faults;
mod fetching;
mod guard;
mod history;
mod observing;
mod overrides;
mod owners;
mod pacing;
mod permit_records;
mod proxy;
mod purposes;
mod releases;
mod reloading;
mod replicas;
mod requests;
mod retention;
mod revalidation;
mod rewinds;
mod running;
mod stricter_settings;
mod turns;
mod upstream_proxy;
