//! What went wrong while the rest of the work went on.

use paysluice_flow::ErrorKind;
use paysluice_stripe::merge_messages;

use crate::Error;

/// How many of those that failed for one reason are named.
const MOST_NAMED: usize = 60;

#[derive(Clone, Debug, Default)]
pub(crate) struct Failures(Vec<Failure>);

/// One reason, and all that failed for it.
#[derive(Clone, Debug)]
struct Failure {
    subjects: Vec<String>,
    reason: Error,
}

impl Failures {
    pub(crate) fn add(&mut self, subject: impl ToString, reason: Error) {
        let subject = subject.to_string();
        for known in &mut self.0 {
            if known.reason.kind() == reason.kind()
                && let Some(both) = merge_messages(&known.reason.to_string(), &reason.to_string())
            {
                if known.subjects.last() != Some(&subject) {
                    known.subjects.push(subject);
                }
                known.reason = reason.reworded(reason.kind(), both);
                return;
            }
        }
        self.0.push(Failure {
            subjects: vec![subject],
            reason,
        });
    }

    /// One error for each reason. All have the kind of the failures together.
    pub(crate) fn errors(&self) -> Vec<Error> {
        let kind = ErrorKind::of_all(self.0.iter().map(|it| it.reason.kind()));
        let error = |Failure { subjects, reason }: &Failure| {
            reason.reworded(kind, format!("{}: {reason}", some_of(subjects)))
        };
        self.0.iter().map(error).collect()
    }

    /// All of them as one error, if there are any. Its cause is the first that waiting will not mend.
    pub(crate) fn into_one(self) -> Option<Error> {
        let errors = self.errors();
        let is_lasting = |it: &Failure| it.reason.kind() != ErrorKind::TryLater;
        let gravest = errors.get(self.0.iter().position(is_lasting).unwrap_or(0))?;
        let messages = Vec::from_iter(errors.iter().map(Error::to_string));
        Some(gravest.reworded(gravest.kind(), messages.join("; ").replace(".; ", "; ")))
    }
}

/// The names with commas between them, or the first of very many.
pub(crate) fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMED) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reason;

    #[test]
    fn one_reason_is_told_once_and_waiting_helps_only_if_it_helps_with_all() {
        let told = |failures: &Failures| {
            let errors = failures.errors().into_iter();
            Vec::from_iter(errors.map(|error| (error.kind(), error.to_string())))
        };
        let mut failures = Failures::default();
        for table in ["a", "b"] {
            failures.add(table, Error::new(ErrorKind::TryLater, "busy"));
        }
        assert_eq!(
            told(&failures),
            [(ErrorKind::TryLater, "a, b: busy".into())]
        );

        failures.add("c", Error::failed("refused"));
        let expected = ["a, b: busy", "c: refused"].map(|it| (ErrorKind::Failed, it.into()));
        assert_eq!(told(&failures), expected);
    }

    #[test]
    fn as_one_error_they_have_the_reason_that_waiting_will_not_mend() {
        let mut failures = Failures::default();
        let busy = Error::new(ErrorKind::TryLater, "Busy.");
        failures.add("a", busy.for_reason(Reason::Unavailable));
        failures.add(
            "b",
            Error::failed("Revoked.").for_reason(Reason::BadCredentials),
        );
        let all = failures.into_one().unwrap();
        assert_eq!(all.reason(), Some(Reason::BadCredentials));
        assert_eq!(all.to_string(), "a: Busy; b: Revoked.");
    }
}
