use std::{sync::Arc, time::Duration};

use secrecy::SecretString;
use tokio::{sync::Mutex, time::Instant};

use crate::Grant;

/// A token is renewed this long before it expires, or a tenth of its life before if that is less:
/// a server may answer with the same token and its remaining life.
const MARGIN: Duration = Duration::from_secs(60);

/// The current token of one client.
#[derive(Debug, Default)]
pub struct Tokens {
    current: Mutex<Option<Token>>,
}

/// A bearer token. `Debug` does not show it.
#[derive(Clone, Debug)]
pub struct Token {
    secret: Arc<SecretString>,
    renew_at: Instant,
}

impl Token {
    /// The value for an `Authorization` header.
    pub fn secret(&self) -> &SecretString {
        &self.secret
    }
}

impl Tokens {
    /// The current token. `fetch` is awaited only if there is none and nobody else is fetching one.
    ///
    /// # Errors
    /// Those of `fetch`.
    pub async fn get<E>(&self, fetch: impl Future<Output = Result<Grant, E>>) -> Result<Token, E> {
        let mut current = self.current.lock().await;
        let now = Instant::now();
        if let Some(token) = current.as_ref().filter(|token| now < token.renew_at) {
            return Ok(token.clone());
        }
        let Grant { token, life } = fetch.await?;
        let renew_at = now + life - MARGIN.min(life / 10);
        Ok(current
            .insert(Token {
                secret: Arc::new(token),
                renew_at,
            })
            .clone())
    }

    /// Forgets a token that a server rejected, unless it has been replaced already.
    pub async fn reject(&self, rejected: &Token) {
        self.current
            .lock()
            .await
            .take_if(|token| Arc::ptr_eq(&token.secret, &rejected.secret));
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, convert::Infallible};

    use futures_util::future::join_all;
    use tokio::time::{advance, sleep};

    use super::*;

    #[derive(Default)]
    struct Endpoint {
        tokens: Tokens,
        fetches: Cell<u32>,
    }

    impl Endpoint {
        async fn token(&self) -> Token {
            let fetch = async {
                self.fetches.set(self.fetches.get() + 1);
                sleep(Duration::from_secs(1)).await;
                Ok::<_, Infallible>(Grant {
                    token: "t".into(),
                    life: Duration::from_secs(3600),
                })
            };
            self.tokens.get(fetch).await.unwrap()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn callers_share_one_fetch_and_one_renewal_after_a_rejection() {
        let endpoint = Endpoint::default();
        let tokens = join_all((0..10).map(|_| endpoint.token())).await;
        assert_eq!(endpoint.fetches.get(), 1);
        for token in &tokens {
            endpoint.tokens.reject(token).await;
            endpoint.token().await;
        }
        assert_eq!(endpoint.fetches.get(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_token_is_renewed_a_minute_before_it_expires() {
        let endpoint = Endpoint::default();
        endpoint.token().await;
        for (seconds, fetches) in [(3538, 1), (1, 2)] {
            advance(Duration::from_secs(seconds)).await;
            endpoint.token().await;
            assert_eq!(endpoint.fetches.get(), fetches);
        }
    }
}
