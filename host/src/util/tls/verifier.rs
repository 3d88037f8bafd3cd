//! Checks a server's certificate as Go does: it has a chain to a trusted one, or is itself a trusted one.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    certificate::{CertificateInner, Raw},
    der::{
        Decode,
        oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH},
    },
    ext::pkix::ExtendedKeyUsage,
};

#[derive(Debug)]
pub struct Verifier {
    /// `None` accepts anything.
    trusted: Option<(Vec<CertificateDer<'static>>, RootCertStore)>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trusted: Option<Vec<CertificateDer<'static>>>, algorithms: WebPkiSupportedAlgorithms) -> Self {
        let trusted = trusted.map(|certificates| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates.iter().cloned());
            (certificates, roots)
        });
        Self { trusted, algorithms }
    }
}

/// What a chain's verification checks of the server's own certificate, except that it is no authority's.
fn check_alone(certificate: &CertificateDer, now: UnixTime) -> Result<(), CertificateError> {
    let contents = CertificateInner::<Raw>::from_der(certificate)
        .map_err(|_| CertificateError::BadEncoding)?
        .tbs_certificate;
    let usage = contents.get::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)?;
    let [from, until] = [contents.validity.not_before, contents.validity.not_after]
        .map(|time| time.to_unix_duration().as_secs());
    if now.as_secs() < from {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > until {
        Err(CertificateError::Expired)
    } else if usage.is_some_and(|(_, usage)| {
        !usage.0.iter().any(|own| [ID_KP_SERVER_AUTH, ANY_EXTENDED_KEY_USAGE].contains(own))
    }) {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some((certificates, roots)) = &self.trusted {
            let parsed = ParsedCertificate::try_from(own)?;
            match certificates.iter().any(|trusted| trusted == own) {
                true => check_alone(own, now)?,
                false => verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?,
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trusted {
            Some(_) => verify_tls12_signature(message, own, signed, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trusted {
            Some(_) => verify_tls13_signature(message, own, signed, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
