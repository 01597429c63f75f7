//! Counts the decisions that callers were given.

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use strum::VariantArray;

use crate::model::decision::{Decision, Reason, Verdict};

/// One counter per verdict and reason, found without a lock.
#[derive(Clone, Debug, Default)]
pub struct DecisionMetrics([[Counter; Reason::VARIANTS.len()]; Verdict::VARIANTS.len()]);

impl DecisionMetrics {
    /// Counters that show in `registry`.
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register_collector(Box::new(metrics.clone()));
        metrics
    }

    /// Counts decisions.
    #[inline]
    pub fn count<'a>(&self, decisions: impl IntoIterator<Item = &'a Decision>) {
        // All workers write these counters, so a run of like decisions is added at once.
        let mut kinds = decisions.into_iter().map(|decision| (decision.verdict, decision.reason)).peekable();
        while let Some((verdict, reason)) = kinds.next() {
            let mut run = 1;
            while kinds.next_if_eq(&(verdict, reason)).is_some() {
                run += 1;
            }
            self.0[verdict as usize][reason as usize].inc_by(run);
        }
    }
}

impl Collector for DecisionMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        let mut metric =
            encoder.encode_descriptor("decisions", "Answers to checks and permits.", None, MetricType::Counter)?;
        for (verdict, counters) in Verdict::VARIANTS.iter().zip(&self.0) {
            for (reason, counter) in Reason::VARIANTS.iter().zip(counters).filter(|(_, counter)| counter.get() > 0) {
                let labels: [(&str, &str); 2] = [("verdict", verdict.into()), ("reason", reason.into())];
                counter.encode(metric.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}
