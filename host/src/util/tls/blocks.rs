/// The PEM blocks that can be read, whatever stands around and between them.
pub fn blocks(text: &[u8]) -> Vec<pem::Pem> {
    const START: &str = "-----BEGIN";
    let text = String::from_utf8_lossy(text);
    text.split(START).skip(1).filter_map(|rest| pem::parse(format!("{START}{rest}")).ok()).collect()
}
