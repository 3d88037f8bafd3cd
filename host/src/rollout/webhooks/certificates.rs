//! The certificate that the listener shows, and the authorities that the API server is told to trust. An authority
//! is trusted before its certificate is shown and for a while after, so that a rotation fails no request.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::RwLock;
use rustls::{
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::time::Instant;

const POLL: Duration = Duration::from_millis(500);

#[async_trait]
pub trait Source: Send + 'static {
    async fn offer(&mut self) -> Result<Offer>;

    /// How long a new authority may take to be registered. One that has gone is trusted for four times as long.
    fn delay(&self) -> Duration;
}

#[derive(Clone)]
pub struct Offer {
    /// In PEM.
    pub authorities: Vec<String>,
    /// The one that vouches for `certificate`.
    pub issuer: String,
    pub certificate: Arc<CertifiedKey>,
}

#[derive(Debug)]
pub struct Certificates(RwLock<Rotation<Arc<CertifiedKey>>>);

#[derive(Debug)]
struct Rotation<C> {
    shown: (String, C),
    /// Each with when it was first and last offered.
    trusted: Vec<(String, Instant, Instant)>,
}

impl Certificates {
    /// In base64, as a registration takes it.
    pub fn bundle(&self) -> String {
        let rotation = self.0.read();
        BASE64_STANDARD
            .encode(rotation.trusted.iter().map(|(pem, ..)| format!("{}\n", pem.trim())).collect::<String>())
    }

    pub async fn follow(mut source: impl Source) -> Result<Arc<Self>> {
        let Offer { authorities, issuer, certificate } = source.offer().await?;
        let mut rotation = Rotation { shown: (issuer.clone(), certificate.clone()), trusted: Vec::new() };
        rotation.take(authorities, (issuer, certificate), source.delay(), Instant::now());
        let certificates = Arc::new(Self(RwLock::new(rotation)));
        let (own, mut complaint) = (certificates.clone(), None);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(POLL).await;
                match source.offer().await {
                    Ok(Offer { authorities, issuer, certificate }) => {
                        complaint = None;
                        if own.0.write().take(
                            authorities,
                            (issuer, certificate),
                            source.delay(),
                            Instant::now(),
                        ) {
                            tracing::info!("webhook certificate rotated");
                        }
                    }
                    Err(error) => {
                        let error = format!("{error:#}");
                        if complaint.replace(error.clone()).as_ref() != Some(&error) {
                            tracing::warn!(error, "the webhook certificate stays as it is");
                        }
                    }
                }
            }
        });
        Ok(certificates)
    }
}

impl<C> Rotation<C> {
    /// Whether the shown certificate is now from another issuer.
    fn take(
        &mut self,
        authorities: Vec<String>,
        offered: (String, C),
        delay: Duration,
        now: Instant,
    ) -> bool {
        for pem in authorities.into_iter().chain([self.shown.0.clone()]) {
            match self.trusted.iter_mut().find(|(known, ..)| *known == pem) {
                Some((.., last)) => *last = now,
                None => self.trusted.push((pem, now, now)),
            }
        }
        self.trusted.retain(|(.., last)| now - *last <= delay * 4);
        let is_new = offered.0 != self.shown.0;
        let is_due =
            !is_new || self.trusted.iter().any(|(pem, first, _)| *pem == offered.0 && now - *first >= delay);
        if is_due {
            self.shown = offered;
        }
        is_new && is_due
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().shown.1.clone())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
            #![proptest_config(crate::seeded())]
            /// Each authority replaces the last outright, and the replicas hear of that at different times.
            #[test]
            fn the_leader_always_trusts_what_any_replica_shows(gaps in prop::collection::vec(25..80u64, 1..5), lags in [0..9u64, 0..9u64]) {
                let (start, delay) = (Instant::now(), Duration::from_secs(10));
                let changes: Vec<u64> = (1..=gaps.len()).map(|count| gaps[..count].iter().sum()).collect();
                let mut replicas = [0, 1].map(|_| Rotation { shown: ("0".to_owned(), ()), trusted: Vec::new() });
                for second in 0..changes[changes.len() - 1] + 70 {
                    for (replica, lag) in replicas.iter_mut().zip(lags) {
                        let authority = changes.iter().filter(|change| *change + lag <= second).count().to_string();
                        replica.take(vec![authority.clone()], (authority, ()), delay, start + Duration::from_secs(second));
                    }
                    prop_assert!(replicas.iter().all(|replica| replicas[0].trusted.iter().any(|(pem, ..)| *pem == replica.shown.0)));
                }
                prop_assert!(replicas.iter().all(|replica| replica.shown.0 == changes.len().to_string() && replica.trusted.len() == 1));
            }
    }
}
