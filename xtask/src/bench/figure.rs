//! The numbers that a table shows and that a target bounds.

use super::measure::Measure;

#[derive(Clone, Copy)]
pub(super) enum Figure {
    Wall,
    Cpu,
    Memory,
    Requests,
    Throttled,
    InFlight,
    LeastRequests,
    RequestsOverLeast,
    Ceiling,
    WallOverCeiling,
    RequestsPerAccount,
    /// Those beyond one for each run.
    FurtherRequestsPerAccount,
    CpuPerMillion,
    FileSize,
    PostgresCpu,
    PostgresCpuPerMillion,
    SimCpu,
}

impl Figure {
    /// None if the case has no such figure.
    pub(super) fn of(self, measure: &Measure) -> Option<f64> {
        let (traffic, workload) = (measure.traffic, measure.workload);
        let over = |figure: Self, base: Self| Some(figure.of(measure)? / base.of(measure)?);
        let per_million = |figure: Self| Some(figure.of(measure)? * 1e6 / f64::from(measure.rows?));
        Some(match self {
            Self::Wall => measure.usage.wall_seconds,
            Self::Cpu => measure.usage.cpu_seconds,
            Self::Memory => measure.usage.peak_megabytes,
            Self::Requests => traffic.requests as f64,
            Self::Throttled => traffic.throttled as f64,
            Self::InFlight => traffic.peak_in_flight as f64,
            Self::LeastRequests => workload?.least_requests as f64,
            Self::RequestsOverLeast => over(Self::Requests, Self::LeastRequests)?,
            Self::Ceiling => workload?.ceiling_seconds?,
            Self::WallOverCeiling => over(Self::Wall, Self::Ceiling)?,
            Self::RequestsPerAccount => {
                traffic.connected_requests as f64 / workload?.connected_accounts as f64
            }
            Self::FurtherRequestsPerAccount => {
                Self::RequestsPerAccount.of(measure)? - f64::from(measure.runs)
            }
            Self::CpuPerMillion => per_million(Self::Cpu)?,
            Self::FileSize => measure.file_megabytes?,
            Self::PostgresCpu => measure.postgres_cpu_seconds?,
            Self::PostgresCpuPerMillion => per_million(Self::PostgresCpu)?,
            Self::SimCpu => measure.sim_cpu_seconds,
        })
    }

    /// What a target calls it.
    pub(super) fn name(self) -> &'static str {
        self.style().0
    }

    pub(super) fn heading(self) -> &'static str {
        self.style().1
    }

    pub(super) fn cell(self, measure: &Measure) -> String {
        let decimals = self.style().2;
        self.of(measure)
            .map_or_else(String::new, |value| format!("{value:.decimals$}"))
    }

    /// Its name, its heading and its number of decimals.
    fn style(self) -> (&'static str, &'static str, usize) {
        match self {
            Self::Wall => ("wall", "Wall, s", 2),
            Self::Cpu => ("CPU", "CPU, s", 2),
            Self::Memory => ("MB", "Peak, MB", 0),
            Self::Requests => ("requests", "Requests", 0),
            Self::Throttled => ("429s", "429s", 0),
            Self::InFlight => ("in flight", "In flight", 0),
            Self::LeastRequests => ("least requests", "Least", 0),
            Self::RequestsOverLeast => ("requests ÷ least", "Requests ÷ least", 3),
            Self::Ceiling => ("ceiling", "Ceiling, s", 1),
            Self::WallOverCeiling => ("wall ÷ ceiling", "Wall ÷ ceiling", 3),
            Self::RequestsPerAccount => ("requests an account", "Requests an account", 2),
            Self::FurtherRequestsPerAccount => ("beyond one a sync", "Beyond one a sync", 2),
            Self::CpuPerMillion => ("CPU a row", "CPU, s a million", 1),
            Self::FileSize => ("file size", "File, MB", 1),
            Self::PostgresCpu => ("PostgreSQL's CPU", "PostgreSQL's CPU, s", 2),
            Self::PostgresCpuPerMillion => {
                ("PostgreSQL's s a million", "PostgreSQL's, s a million", 1)
            }
            Self::SimCpu => ("simulator's CPU", "Simulator's CPU, s", 2),
        }
    }
}
