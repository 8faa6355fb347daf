//! `paysluice run`.

use crate::support::{Sandbox, assert_same, contents};

#[test]
fn a_job_shaped_like_the_stripe_contracts_prints_each_object_byte_for_byte() {
    let sandbox = Sandbox::march(250, 0);
    sandbox.write(
        "job.conf",
        "source { Stripe { secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM} } }\nsink { Console {} }",
    );
    let run = sandbox.paysluice("run job.conf").succeeds();
    assert_same(&contents(&run.stdout), &sandbox.stripe_objects());
}
