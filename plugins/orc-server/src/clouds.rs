//! Reads the credentials Secret. No error quotes it.

use std::collections::BTreeMap;

use pintle_sdk::{http::Request, prelude::*};
use serde_json::Value;

use crate::{
    cloud_keys::{is_given, unsupported_key},
    types::CredentialsRef,
};

/// All that a session depends on.
#[derive(Serialize)]
pub struct Credentials {
    pub auth_url: String,
    /// The body of the login request.
    pub login: Value,
    /// The password or application credential secret in `login`.
    pub secret: String,
    pub region: Option<String>,
    pub interface: &'static str,
    /// The `id` or `name` that the token's project must have. An application credential brings its own project.
    pub project: Option<(&'static str, String)>,
    verify: bool,
    ca: Option<String>,
}

/// Every scalar is read as text, so that `0123` and `1e3` stay as they were written.
type Text = Option<String>;

#[derive(Deserialize)]
struct File {
    clouds: Option<BTreeMap<String, Option<Cloud>>>,
}

#[derive(Deserialize)]
struct Cloud {
    auth: Option<Auth>,
    auth_type: Text,
    region_name: Text,
    regions: Option<Value>,
    endpoint_type: Text,
    interface: Text,
    verify: Text,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
struct Auth {
    auth_url: Text,
    username: Text,
    user_id: Text,
    password: Text,
    project_id: Text,
    project_name: Text,
    tenant_id: Text,
    tenant_name: Text,
    user_domain_id: Text,
    user_domain_name: Text,
    project_domain_id: Text,
    project_domain_name: Text,
    domain_id: Text,
    domain_name: Text,
    default_domain: Text,
    application_credential_id: Text,
    application_credential_name: Text,
    application_credential_secret: Text,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

impl Credentials {
    pub fn read(at: &CredentialsRef, cx: &Context) -> Result<Self> {
        let unusable = |why: String| Error::new(format!("credentials Secret {}: {why}", at.secret_name));
        let secret =
            cx.get::<Secret>(&at.secret_name)?.ok_or_else(|| unusable("it does not exist".into()))?;
        let file =
            secret.data.get("clouds.yaml").ok_or_else(|| unusable("it has no key clouds.yaml".into()))?;
        let ca = secret.data.get("cacert").map(|pem| String::from_utf8_lossy(&pem.0).into());
        Ok(Self { ca: given(&ca), ..Self::parse(&file.0, &at.cloud_name).map_err(unusable)? })
    }

    pub fn request(&self, method: &str, url: &str) -> Request {
        let request = Request::new(method, url).header("accept", "application/json");
        match &self.ca {
            _ if !self.verify => request.skip_tls_verify(),
            Some(ca) => request.ca_pem(ca),
            None => request,
        }
    }

    fn parse(file: &[u8], name: &str) -> Result<Self, String> {
        let text = str::from_utf8(file).map_err(|_| "clouds.yaml is not UTF-8")?;
        // Or the parser refuses a long run of comments.
        let options = serde_saphyr::options! { emit_comments: false };
        let text = text.trim_start_matches('\u{feff}');
        let file: File = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            let line = error.location().map(|place| format!(" at line {}", place.line()));
            format!("clouds.yaml is malformed{}", line.unwrap_or_default())
        })?;
        let cloud = file.clouds.and_then(|mut clouds| clouds.remove(name)?);
        let cloud = cloud.ok_or_else(|| format!("clouds.yaml has no cloud named {name:?}"))?;
        let refuse = |why| format!("cloud {name:?}: {why}");
        let region = cloud.region().map_err(refuse)?;
        let mut auth = cloud.auth.unwrap_or_default();
        auth.project_id = given(&auth.project_id).or(given(&auth.tenant_id));
        auth.project_name = given(&auth.project_name).or(given(&auth.tenant_name));
        match given(&cloud.auth_type).as_deref() {
            None | Some("password" | "v3password") => {}
            Some("v3applicationcredential") => auth.password = None,
            Some(_) => {
                return Err(refuse("auth_type must be password, v3password or v3applicationcredential"));
            }
        }
        let lacks = |what| format!("the auth of cloud {name:?} needs {what}");
        let auth_url = given(&auth.auth_url).ok_or_else(|| lacks("auth_url"))?;
        let (login, secret) = auth.login().map_err(lacks)?;
        if let Some(key) = unsupported_key(&cloud.others, &auth.others) {
            return Err(format!("cloud {name:?}: the key {key:.100} is not supported; remove it"));
        }
        let project = auth.project_id.map(|id| ("id", id)).or(auth.project_name.map(|name| ("name", name)));
        let interface = match given(&cloud.endpoint_type).or(cloud.interface).as_deref() {
            Some("internal" | "internalURL") => "internal",
            Some("admin" | "adminURL") => "admin",
            _ => "public",
        };
        let verify = !matches!(&*cloud.verify.unwrap_or_default().to_lowercase(), "false" | "no" | "off");
        Ok(Self { auth_url, login, secret, region, interface, project, verify, ca: None })
    }
}

impl Cloud {
    /// `region_name`, or else the only entry of `regions`.
    fn region(&self) -> Result<Text, &'static str> {
        fn name(region: &Value) -> Option<&str> {
            region.as_str().or(region["name"].as_str())
        }
        let regions = match &self.regions {
            None => &[][..],
            Some(regions) => regions.as_array().ok_or("regions must be a list")?,
        };
        let chosen = match (given(&self.region_name), regions) {
            (Some(chosen), _) => chosen,
            (None, []) => return Ok(None),
            (None, [only]) => name(only).ok_or("the name in regions must be a string; quote it")?.into(),
            (None, _) => return Err("regions has several entries; choose one with region_name"),
        };
        if regions.iter().any(|region| name(region) == Some(&chosen) && is_given(&region["values"])) {
            return Err("values in regions are not supported; move them beside auth");
        }
        Ok(Some(chosen))
    }
}

/// An error names what is lacking.
impl Auth {
    fn login(&self) -> Result<(Value, String), &'static str> {
        if let Some(password) = given(&self.password) {
            let mut user = self.user()?;
            user["password"] = json!(password);
            let identity = json!({"methods": ["password"], "password": {"user": user}});
            return Ok((
                json!({"auth": {"identity": identity, "scope": {"project": self.project()?}}}),
                password,
            ));
        }
        let secret = given(&self.application_credential_secret)
            .ok_or("password or application_credential_secret; other methods are not supported")?;
        let credential =
            match (given(&self.application_credential_id), given(&self.application_credential_name)) {
                (Some(id), _) => json!({"id": id, "secret": secret}),
                (None, Some(name)) => json!({"name": name, "user": self.user()?, "secret": secret}),
                (None, None) => return Err("application_credential_id or application_credential_name"),
            };
        // It has its scope built in, and Keystone refuses another.
        let identity = json!({"methods": ["application_credential"], "application_credential": credential});
        Ok((json!({"auth": {"identity": identity}}), secret))
    }

    fn user(&self) -> Result<Value, &'static str> {
        if let Some(id) = given(&self.user_id) {
            return Ok(json!({"id": id}));
        }
        let name = given(&self.username).ok_or("username or user_id")?;
        let domain = self.domain(&self.user_domain_id, &self.user_domain_name);
        Ok(json!({"name": name, "domain": domain.ok_or("user_domain_name or user_domain_id")?}))
    }

    fn project(&self) -> Result<Value, &'static str> {
        if let Some(id) = given(&self.project_id) {
            return Ok(json!({"id": id}));
        }
        let name =
            given(&self.project_name).ok_or("project_name or project_id; other scopes are not supported")?;
        let domain = self.domain(&self.project_domain_id, &self.project_domain_name);
        Ok(json!({"name": name, "domain": domain.ok_or("project_domain_name or project_domain_id")?}))
    }

    fn domain(&self, id: &Text, name: &Text) -> Option<Value> {
        let shared = [("id", &self.domain_id), ("name", &self.domain_name), ("id", &self.default_domain)];
        let mut choices = [("id", id), ("name", name)].into_iter().chain(shared);
        choices.find_map(|(field, value)| given(value).map(|value| json!({field: value})))
    }
}

fn given(text: &Text) -> Text {
    text.clone().filter(|text| !text.is_empty())
}

#[cfg(test)]
#[path = "clouds_tests.rs"]
mod tests;
