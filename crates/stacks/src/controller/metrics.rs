//! Prometheus metrics. Series are by type of claim, never by claim.

use moorline_manifest::GroupKind;
use prometheus::{
    Histogram, HistogramOpts, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result, TextEncoder,
    core::Collector,
};

pub(super) struct Metrics {
    registry: Registry,
    pub(super) leader: IntGauge,
    pub(super) render_seconds: Histogram,
    definitions: IntGaugeVec,
    claims: IntGaugeVec,
    reconciles: IntCounterVec,
    drifted: IntCounterVec,
}

/// Counts one claim for as long as it lives.
pub(super) struct Counted(IntGauge);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

fn add<T: Collector + Clone + 'static>(registry: &Registry, metric: Result<T>) -> Result<T> {
    metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric))
}

impl Metrics {
    pub(super) fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("moorline_stack".to_owned()), None)?;
        let gauges = |name, help, labels| add(&registry, IntGaugeVec::new(Opts::new(name, help), labels));
        let counters = |name, help, labels| add(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let render_seconds = HistogramOpts::new("render_seconds", "Time to render one claim");
        Ok(Self {
            leader: add(&registry, IntGauge::new("leader", "1 while this replica does the work"))?,
            render_seconds: add(&registry, Histogram::with_opts(render_seconds))?,
            definitions: gauges("definitions", "Definitions by state", &["state"])?,
            claims: gauges("claims", "Claims by the reason of their Ready condition", &["kind", "reason"])?,
            reconciles: counters("reconciles_total", "Looks at a claim", &["kind", "success"])?,
            drifted: counters("drifted_children_total", "Children that were found changed", &["kind"])?,
            registry,
        })
    }

    pub(super) fn count_claim(&self, kind: &GroupKind, reason: &str) -> Counted {
        let gauge = self.claims.with_label_values(&[&kind.to_string(), reason]);
        gauge.inc();
        Counted(gauge)
    }

    pub(super) fn reconciled(&self, kind: &GroupKind, success: bool) {
        self.reconciles.with_label_values(&[kind.to_string(), success.to_string()]).inc();
    }

    pub(super) fn drifted(&self, kind: &GroupKind, children: usize) {
        self.drifted.with_label_values(&[kind.to_string()]).inc_by(children as u64);
    }

    pub(super) fn encode(&self, definitions: &super::Registry) -> Result<String> {
        for (state, count) in definitions.counts() {
            self.definitions.with_label_values(&[state]).set(count as i64);
        }
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}
