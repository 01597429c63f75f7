//! One robots.txt service for a fleet of crawlers.
//!
//! Each folder is a layer, and imports only from the rows below its own. `docs/architecture.md` is the guide.
//!
//! | Layer | Job |
//! |---|---|
//! | `cli` | The command line |
//! | `server` | Builds and runs the process; translates HTTP to calls of the service |
//! | `service`, `owner` | The use cases for crawlers; the tools for site owners |
//! | `cache` | Parsed files in memory, over the database, over the site |
//! | `fetch`, `store` | Requests to sites; all SQL |
//! | `model` | Records, overrides, pacing and the decision itself, without I/O or a clock |
//! | `formats` | Parsers of URLs, robots.txt, pages and usage statements, likewise |
//! | `base` | Time, hashing, quoting and threads |

pub mod base;
mod cache;
pub mod cli;
pub mod fetch;
pub mod formats;
pub mod model;
pub mod owner;
pub mod server;
mod service;
pub mod store;
