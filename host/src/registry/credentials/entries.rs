//! The entries of a Docker config, which a pull Secret has too. An error never quotes a value.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use serde_json::Value;

use super::login::{Login, header};
use crate::{registry::printable, util::yaml};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("it is not a JSON object, at line {0}")]
    Syntax(usize),
    #[error("the entry {key:?}: {field}: {why}")]
    Entry { key: String, field: &'static str, why: &'static str },
}

/// As for Go, a file may be empty, and what follows its object is ignored. So are whole lines of comment.
pub fn parse(bytes: Vec<u8>) -> Result<Value, ConfigError> {
    let text = yaml::decode(bytes).map_err(|_| ConfigError::Syntax(1))?;
    let is_comment = |line: &str| ["#", "//"].iter().any(|start| line.trim_start().starts_with(start));
    let lines =
        text.trim_start_matches('\u{feff}').lines().map(|line| if is_comment(line) { "" } else { line });
    match serde_json::Deserializer::from_str(&lines.collect::<Vec<_>>().join("\n"))
        .into_iter::<Value>()
        .next()
    {
        None => Ok(Value::Null),
        Some(Ok(config)) if config.is_object() => Ok(config),
        Some(other) => Err(ConfigError::Syntax(other.map_or_else(|error| error.line(), |_| 1))),
    }
}

/// In any case, as Go reads JSON.
pub fn member<'v>(object: &'v Value, name: &str) -> &'v Value {
    let mut members = object.as_object().into_iter().flatten();
    object
        .get(name)
        .or_else(|| Some(members.find(|(own, _)| own.eq_ignore_ascii_case(name))?.1))
        .unwrap_or(&Value::Null)
}

/// A key's host and path, with no scheme. The paths of the registry API itself count as none.
pub fn split(key: &str) -> (&str, &str) {
    let key = key.trim();
    let bare = key.strip_prefix("https://").or(key.strip_prefix("http://")).unwrap_or(key);
    let (host, path) = bare.split_once('/').unwrap_or((bare, ""));
    (host, path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path))
}

/// Its registry token, its identity token and its password, as far as it has them.
pub fn logins(key: &str, entry: &Value) -> Result<Vec<Login>, ConfigError> {
    let fault = |field, why| ConfigError::Entry { key: printable(key), field, why };
    let text = |field| match member(entry, field) {
        Value::Null => Ok(""),
        value => value.as_str().ok_or_else(|| fault(field, "it must be a string")),
    };
    let pair = match text("auth")?.split_whitespace().collect::<String>().trim_end_matches('=') {
        "" => format!("{}:{}", text("username")?, text("password")?).into_bytes(),
        auth => {
            let pair = STANDARD_NO_PAD.decode(auth).ok().filter(|pair| pair.contains(&b':'));
            pair.ok_or_else(|| fault("auth", "it must be USER:PASSWORD in base64"))?
        }
    };
    let mut logins = Vec::new();
    if !text("registrytoken")?.is_empty() {
        let header = header("Bearer", text("registrytoken")?);
        logins.push(Login::RegistryToken(
            header.ok_or_else(|| fault("registrytoken", "it has a control code"))?,
        ));
    }
    logins.extend(
        Some(text("identitytoken")?.trim())
            .filter(|token| !token.is_empty())
            .map(|token| Login::IdentityToken(token.into())),
    );
    logins.extend(password(&pair));
    Ok(logins)
}

/// From `USER:PASSWORD`, unless the password is empty.
pub fn password(pair: &[u8]) -> Option<Login> {
    let has_password = pair.iter().position(|byte| *byte == b':')? + 1 < pair.len();
    header("Basic", &STANDARD.encode(pair)).filter(|_| has_password).map(Login::Password)
}
