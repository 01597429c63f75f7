//! One robots.txt service for a fleet of crawlers.
//!
//! Imports run one way, from the top of this list to the bottom:
//!
//! | Layer | Modules |
//! |---|---|
//! | Translation | [`cli`], [`server`], [`api`], [`service`], [`settings`], [`keys`] |
//! | Use cases | [`decide`], [`pace`], [`audit`], [`history`], [`replica`] |
//! | Memory | [`cache`] |
//! | The outside | [`fetch`], [`store`], [`offload`] |
//! | Pure, for site owners | [`logs`], [`generate`], [`lint`], [`directory`] |
//! | Pure | [`page`], [`compare`], [`usage`], [`overrides`], [`record`], [`robots`], `quote`, [`time`] |

pub mod api;
pub mod audit;
pub mod cache;
pub mod cli;
pub mod compare;
pub mod decide;
pub mod directory;
pub mod fetch;
pub mod generate;
pub mod history;
pub mod keys;
pub mod lint;
pub mod logs;
pub mod offload;
pub mod overrides;
pub mod pace;
pub mod page;
mod quote;
pub mod record;
pub mod replica;
pub mod robots;
pub mod server;
pub mod service;
pub mod settings;
pub mod store;
pub mod time;
pub mod usage;
