//! Who may ask Stripe for what, and how often.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::error::Refusal;
use super::expand::{self, ExpansionRefusal};
use super::{DEFAULT_VERSION, StripeScenario};
use crate::exchange::Form;
use crate::throttle::Throttle;

pub(super) const ORGANIZATION: &str = "sk_org_";
const KEY_PREFIXES: [&str; 5] = ["sk_test_", "rk_test_", "sk_live_", "rk_live_", ORGANIZATION];
const SECOND: Duration = Duration::from_secs(1);

pub(crate) struct Gate {
    pub(crate) background_requests: u32,
    pub(crate) revoked_keys: HashSet<String>,
    pub(crate) default_version: String,
    /// The `Stripe-Version` of the latest request.
    pub(crate) asked_version: Option<String>,
    /// Admitted requests by endpoint.
    pub(crate) reads: BTreeMap<String, u64>,
    /// Requests with `Stripe-Account`, refused ones included.
    pub(crate) connected_requests: u64,
    /// The status and the code for each path that is refused, which may end in `?name=value`.
    pub(crate) refused: BTreeMap<String, (u16, Option<String>)>,
    /// By the name of the field.
    pub(crate) refused_expansions: HashMap<String, ExpansionRefusal>,
    forbidden: HashSet<String>,
    permission_as_401: bool,
    issuing: bool,
    rate_limit: Option<u32>,
    account_rate_limit: Option<u32>,
    concurrency_limit: Option<u32>,
    account: Throttle,
    endpoints: HashMap<String, Throttle>,
}

impl Gate {
    pub(super) fn new(scenario: &StripeScenario) -> Self {
        Self {
            background_requests: scenario.background_requests,
            revoked_keys: HashSet::new(),
            default_version: DEFAULT_VERSION.into(),
            asked_version: None,
            reads: BTreeMap::new(),
            connected_requests: 0,
            forbidden: scenario
                .forbidden
                .iter()
                .map(|name| with_underscores(name))
                .collect(),
            refused: BTreeMap::new(),
            refused_expansions: HashMap::new(),
            permission_as_401: scenario.permission_as_401,
            issuing: scenario.issuing,
            rate_limit: scenario.rate_limit,
            account_rate_limit: scenario.account_rate_limit,
            concurrency_limit: scenario.concurrency_limit,
            account: Throttle::default(),
            endpoints: HashMap::new(),
        }
    }

    pub(crate) fn forbid(&mut self, resource: &str, forbidden: bool) {
        match forbidden {
            true => self.forbidden.insert(with_underscores(resource)),
            false => self.forbidden.remove(&with_underscores(resource)),
        };
    }

    pub(super) fn authenticate(&self, key: &str) -> Result<(), Refusal> {
        if self.revoked_keys.contains(key) {
            Err(Refusal::ExpiredKey(key.into()))
        } else if KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
            Ok(())
        } else {
            Err(Refusal::WrongKey(key.into()))
        }
    }

    pub(super) fn authorize(&self, key: &str, resource: &str) -> Result<(), Refusal> {
        if self.forbidden.contains(&with_underscores(resource)) {
            Err(self.no_permission(key, resource))
        } else if resource.starts_with("issuing/") && !self.issuing {
            Err(Refusal::NoIssuing)
        } else {
            Ok(())
        }
    }

    pub(super) fn check_expansions(&self, key: &str, query: &Form) -> Result<(), Refusal> {
        for path in query.array("expand") {
            for field in path.split('.') {
                match self.refused_expansions.get(field) {
                    Some(ExpansionRefusal::Invalid) => return Err(expand::refusal(path)),
                    Some(ExpansionRefusal::Forbidden) => return Err(self.no_permission(key, field)),
                    None => {}
                }
            }
        }
        Ok(())
    }

    fn no_permission(&self, key: &str, objects: &str) -> Refusal {
        let (key, needed) = (key.into(), with_underscores(objects.trim_end_matches('s')));
        match self.permission_as_401 {
            true => Refusal::PermissionAs401 { key, needed },
            false => Refusal::Permission { key, needed },
        }
    }

    pub(super) fn check_path(&self, path: &str, query: &Form) -> Result<(), Refusal> {
        for (pattern, (status, code)) in &self.refused {
            let (refused, parameters) = pattern.split_once('?').unwrap_or((pattern, ""));
            let needed = Form::parse(parameters.as_bytes()).0;
            if path.strip_prefix("/v1/") == Some(refused)
                && needed.iter().all(|pair| query.0.contains(pair))
            {
                let (status, code) = (*status, code.clone());
                return Err(Refusal::Other { status, code });
            }
        }
        Ok(())
    }

    /// Admits a request that makes `in_flight` in all.
    pub(super) fn admit(
        &mut self,
        endpoint: String,
        now: Timestamp,
        in_flight: u64,
    ) -> Result<(), Refusal> {
        if self
            .concurrency_limit
            .is_some_and(|limit| in_flight > limit.into())
        {
            return Err(Refusal::Throttled("endpoint-concurrency"));
        }
        let background = self.background_requests;
        let is_full = |throttle: &mut Throttle, limit: Option<u32>| {
            limit.is_some_and(|all| !throttle.admit(now, all.saturating_sub(background), SECOND))
        };
        let own = self.endpoints.entry(endpoint.clone()).or_default();
        if is_full(own, self.rate_limit) {
            return Err(Refusal::Throttled(match background {
                0 => "endpoint-rate",
                _ => "global-rate",
            }));
        }
        if is_full(&mut self.account, self.account_rate_limit) {
            return Err(Refusal::Throttled("global-rate"));
        }
        *self.reads.entry(endpoint).or_default() += 1;
        Ok(())
    }
}

fn with_underscores(resource: &str) -> String {
    resource.replace('/', "_")
}
