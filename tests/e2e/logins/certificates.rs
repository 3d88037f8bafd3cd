//! Certificates of the shapes that people's tools make.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey,
};
use x509_cert::der::{Decode, Encode, asn1::BitString};

/// As `openssl req -x509 -addext subjectAltName=...` makes it, which marks it as an authority.
pub fn self_signed(name: &str, change: impl FnOnce(&mut CertificateParams)) -> (Certificate, KeyPair) {
    let (mut params, key) =
        (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
    // Longer than the standard allows.
    params.serial_number = Some(vec![1; 32].into());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    change(&mut params);
    (params.self_signed(&key).unwrap(), key)
}

/// Issues administrators' client certificates, each with its key.
pub struct Clients(pub CertifiedIssuer<'static, KeyPair>);

impl Clients {
    pub fn new() -> Clients {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Clients(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn valid_until(&self, end: SystemTime) -> [String; 2] {
        let (certificate, key) = self.issue(end);
        [certificate.pem(), key.serialize_pem()]
    }

    pub fn lasting(&self) -> [String; 2] {
        self.valid_until(tomorrow())
    }

    /// X.509 version 1, as MicroK8s makes them.
    pub fn first_version(&self) -> [String; 2] {
        let (certificate, key) = self.issue(tomorrow());
        let mut own = x509_cert::Certificate::from_der(certificate.der()).unwrap();
        (own.tbs_certificate.version, own.tbs_certificate.extensions) = (x509_cert::Version::V1, None);
        own.signature =
            BitString::from_bytes(&self.0.key().sign(&own.tbs_certificate.to_der().unwrap()).unwrap())
                .unwrap();
        let encoded = BASE64_STANDARD.encode(own.to_der().unwrap());
        [format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n"), key.serialize_pem()]
    }

    fn issue(&self, end: SystemTime) -> (Certificate, KeyPair) {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        params.distinguished_name.push(DnType::CommonName, "admin");
        params.not_after = end.into();
        (params.signed_by(&key, &self.0).unwrap(), key)
    }
}

fn tomorrow() -> SystemTime {
    SystemTime::now() + Duration::from_secs(86_400)
}
