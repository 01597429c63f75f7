//! Making, listing and ending overrides. A change is in force on this replica when its call returns.

use super::{Service, ServiceError};
use crate::base::offload;
use crate::model::overrides::{NewOverride, Override};
use crate::store::{AddedOverrides, HostFilter, OverrideFilter};

/// The cost of validating one override, in the units of [`offload::CHEAP`].
const VALIDATION_COST: usize = 1000;

impl Service {
    /// Makes an override in the name of the key `by`, or returns one in force that has the same terms.
    pub async fn add_override(&self, new: NewOverride, by: Option<String>) -> Result<Override, ServiceError> {
        let valid = new.validate(by.as_deref(), self.clock.now());
        let valid = valid.map_err(|error| ServiceError::Invalid(error.to_string()))?;
        Ok(self.store_overrides(vec![valid]).await?.overrides.remove(0))
    }

    /// Makes all of the overrides or none.
    pub async fn add_overrides(
        &self,
        new: Vec<NewOverride>,
        by: Option<String>,
    ) -> Result<AddedOverrides, ServiceError> {
        let now = self.clock.now();
        let validate = move |(row, one): (usize, NewOverride)| {
            one.validate(by.as_deref(), now).map_err(|error| ServiceError::Invalid(format!("overrides[{row}].{error}")))
        };
        let cost = new.len() * VALIDATION_COST;
        let valid = offload::run(cost, || new.into_iter().enumerate().map(validate).collect::<Result<_, _>>()).await?;
        self.store_overrides(valid).await
    }

    /// Ends an override, and keeps its record.
    pub async fn end_override(&self, id: i64, by: Option<String>) -> Result<Override, ServiceError> {
        let ended = self.store.end_override(id, by, self.clock.clone()).await?.ok_or_else(|| no_such_override(id))?;
        self.apply_changes().await?;
        Ok(ended.as_of(self.clock.now()))
    }

    pub async fn find_override(&self, id: i64) -> Result<Override, ServiceError> {
        let found = self.store.find_override(id).await?.ok_or_else(|| no_such_override(id))?;
        Ok(found.as_of(self.clock.now()))
    }

    /// Up to `limit` overrides with an id below `before`, newest first.
    pub async fn list_overrides(
        &self,
        host: Option<HostFilter>,
        with_ended: bool,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Override>, ServiceError> {
        let now = self.clock.now();
        let filter = OverrideFilter { host, live_at: if with_ended { None } else { Some(now) } };
        let found = self.store.overrides(filter, before.unwrap_or(i64::MAX), limit).await?;
        Ok(found.into_iter().map(|one| one.as_of(now)).collect())
    }

    async fn store_overrides(&self, valid: Vec<Override>) -> Result<AddedOverrides, ServiceError> {
        let added = self.store.add_overrides(valid, self.clock.clone()).await?;
        self.apply_changes().await?;
        Ok(added)
    }

    async fn apply_changes(&self) -> Result<(), ServiceError> {
        self.follower.catch_up().await.map_err(|_| ServiceError::NotYetInForce)
    }
}

fn no_such_override(id: i64) -> ServiceError {
    ServiceError::NotFound(format!("there is no override {id}; GET /v1/overrides lists them"))
}
