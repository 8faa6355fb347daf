//! Verifies the accounts that one provider's credentials reach.

use paysluice_store::{Address, Archive};

use crate::{
    Client, Destination, Error, Findings, Mirror, Progress, VerifyOptions,
    account_sync::repair_details,
    accounts::{KnownAccount, Scope},
    admission::StoredAccounts,
    books::details::DETAILS,
    connected::ConnectedAccounts,
    destination::Run,
    follower::SignIn,
    mirror::Admitted,
    outcome::Outcome,
};

/// Reads again what the database covers of the accounts that these credentials reach. Only a repair
/// takes the lock and writes.
///
/// # Errors
/// As [`Mirror::open`] and [`Mirror::sync`], and if no sync has written at `address`.
pub async fn verify(
    address: &Address,
    client: &Client,
    options: &VerifyOptions,
) -> Result<Findings, Error> {
    let outcome = verify_accounts(address, client, options, &Progress::default()).await?;
    Ok(outcome.into_findings())
}

/// As [`verify`]. `progress` counts the rows that a repair writes.
pub(crate) async fn verify_accounts(
    address: &Address,
    client: &Client,
    options: &VerifyOptions,
    progress: &Progress,
) -> Result<Outcome, Error> {
    let (mut archive, login) = (Archive::read(address).await?, client.login());
    let privacy = options.privacy();
    let mut run = Run::start(&archive, &privacy, progress).await?;
    let mut mirror = None;
    if options.repair {
        mirror = Some(Mirror::open(address, client.clone()).await?);
    }
    let mut stored = StoredAccounts::load(&archive, login.provider()).await?;
    stored.check_mode(login)?;
    let mut follower = match login.sign_in(stored.api_version()).await? {
        SignIn::Accepted(follower) => follower,
        SignIn::Forbidden(why) => return Err(why),
    };
    let account;
    if let Some(mirror) = mirror.as_mut().filter(|_| !stored.accounts.is_empty()) {
        Admitted {
            archive,
            account,
            follower,
            stored,
        } = mirror.admit(follower, false).await?;
        // Someone may have been erased before the lock was taken.
        run = Run::start(&archive, &privacy, progress).await?;
    } else {
        let admission = stored.admit(Some(&archive), login, &*follower, false);
        account = admission.await?.account;
    }

    let is_chosen =
        |scope: &Scope| options.account.is_none() || options.account.as_deref() == scope.id();
    let mut outcome = Outcome::default();
    if is_chosen(&account.scope) {
        let destination = Destination::for_records(&archive, &account.scope, &run);
        outcome = Outcome::of(
            &account.scope,
            follower.verify(&destination, options).await?,
        );
    }
    let mut others = stored.accounts;
    others.retain(|it| is_chosen(&it.scope) && it.scope != account.scope);
    let is_reached =
        |it: &KnownAccount| it.is_connected_to(&account.scope) && !it.details.has_left_platform;
    let (reached, unreached): (Vec<_>, Vec<_>) = others.into_iter().partition(is_reached);
    outcome.unreached.extend(unreached);
    if let Some(platform) = follower.as_platform() {
        let connected = ConnectedAccounts {
            address,
            archive: &archive,
            platform,
            owner: &account,
            run: &run,
        };
        connected.verify(reached, options, &mut outcome).await;
    }
    if options.repair
        && let Err(error) = repair_details(&archive, &account, progress).await
    {
        outcome.fail(DETAILS, error);
    }
    Ok(outcome)
}
