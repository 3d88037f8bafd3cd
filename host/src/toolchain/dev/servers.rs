//! How a throwaway etcd and kube-apiserver are set up on loopback. The test harness compiles this file too.

use std::{fs, net::TcpListener, path::Path};

use anyhow::{Context, Result};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// The files are those that [`write_credentials`] leaves in the server's working directory.
pub const API_SERVER_FLAGS: [&str; 12] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.0.0.0/24",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--disable-admission-plugins=ServiceAccount",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=accounts.pub",
    "--service-account-signing-key-file=accounts.key",
];

/// A loopback port that is free now. It is below the range that the system gives to outgoing connections,
/// so that it stays free while its server restarts.
pub fn free_port() -> Result<u16> {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).take(1000);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).context("no loopback port is free")
}

/// The URL for clients, and the flags.
pub fn etcd_flags() -> Result<(String, [String; 6])> {
    let [clients, peers] = [free_port()?, free_port()?].map(|port| format!("http://127.0.0.1:{port}"));
    let flags = [
        format!("--listen-client-urls={clients}"),
        format!("--advertise-client-urls={clients}"),
        format!("--listen-peer-urls={peers}"),
        format!("--initial-advertise-peer-urls={peers}"),
        format!("--initial-cluster=default={peers}"),
        "--data-dir=etcd".into(),
    ];
    Ok((clients, flags))
}

/// Writes the API server's keys and token file. Returns the CA in PEM, and the token of the user `admin`.
pub fn write_credentials(dir: &Path) -> Result<(String, String)> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Pintle throwaway CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let (server_key, accounts_key) = (KeyPair::generate()?, KeyPair::generate()?);
    let server = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?
        .signed_by(&server_key, &authority)?;

    let mut secret = [0; 16];
    aws_lc_rs::rand::fill(&mut secret).ok().context("the system has no randomness to give")?;
    let token = hex::encode(secret);
    for (name, contents) in [
        ("server.crt", server.pem()),
        ("server.key", server_key.serialize_pem()),
        ("accounts.key", accounts_key.serialize_pem()),
        ("accounts.pub", accounts_key.public_key_pem()),
        ("tokens.csv", format!("{token},admin,admin,system:masters\n")),
    ] {
        fs::write(dir.join(name), contents)?;
    }
    Ok((authority.pem(), token))
}
