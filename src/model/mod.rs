//! What the service knows and how it decides. Pure: the time is always an argument.

pub mod attempt;
pub(crate) mod audit;
pub mod crawler;
pub(crate) mod crawler_lists;
pub(crate) mod decision;
pub mod diagnosis;
pub(crate) mod document;
pub mod file_state;
pub(crate) mod judge;
pub(crate) mod lifetime;
pub mod overrides;
pub(crate) mod pace;
pub(crate) mod permit;
pub(crate) mod permit_record;
pub mod record;
pub mod resource;
pub mod signing;
pub(crate) mod totals;
pub mod trusted_time;
