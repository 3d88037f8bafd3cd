//! The four calls to Nova.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pintle_sdk::{http::Response, prelude::*};
use serde_json::Value;

use crate::{
    clouds::Credentials,
    keystone::{self, Link, Session},
    reply,
    status::{Outcome, Step},
    types::{Server, VmFilter, VmStatus},
};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

#[derive(Clone, Deserialize)]
pub struct Vm {
    pub id: String,
    name: Option<String>,
    status: Option<String>,
    #[serde(rename = "hostId")]
    host_id: Option<String>,
    #[serde(rename = "accessIPv4")]
    access_ipv4: Option<String>,
    #[serde(rename = "accessIPv6")]
    access_ipv6: Option<String>,
    #[serde(rename = "OS-EXT-AZ:availability_zone")]
    availability_zone: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    pub fault: Value,
}

impl Vm {
    pub fn state(&self) -> &str {
        self.status.as_deref().unwrap_or_default()
    }

    pub fn summary(&self) -> VmStatus {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        VmStatus {
            name: text(&self.name),
            status: text(&self.status),
            host_id: text(&self.host_id),
            access_ipv4: Some(text(&self.access_ipv4)),
            access_ipv6: Some(text(&self.access_ipv6)),
        }
    }

    fn matches(&self, filter: &VmFilter) -> bool {
        let VmFilter { name, availability_zone: zone, tags, tags_any, not_tags, not_tags_any } = filter;
        let has = |tag: &String| self.tags.contains(tag);
        (name.is_none() || *name == self.name)
            && (zone.is_empty() || Some(zone) == self.availability_zone.as_ref())
            && tags.iter().all(has)
            && (tags_any.is_empty() || tags_any.iter().any(has))
            && (not_tags.is_empty() || !not_tags.iter().all(has))
            && !not_tags_any.iter().any(has)
    }
}

#[expect(clippy::large_enum_variant, reason = "a pass has only one")]
pub enum Found {
    None,
    One(Vm),
    Several,
}

#[derive(Deserialize)]
struct One {
    server: Vm,
}

#[derive(Deserialize)]
struct Page {
    servers: Vec<Vm>,
    #[serde(default)]
    servers_links: Vec<Link>,
}

pub struct Nova<'a> {
    cx: &'a Context,
    credentials: Credentials,
    session: Session,
}

impl<'a> Nova<'a> {
    pub fn connect(server: &Server, cx: &'a Context) -> Result<Self> {
        let credentials = Credentials::read(&server.spec.cloud_credentials_ref, cx)?;
        Ok(Self { session: keystone::session(&credentials, None, cx)?, credentials, cx })
    }

    pub fn show(&mut self, id: &str) -> Result<Option<Vm>> {
        let response = self.call("GET", &self.url_of(id), None)?;
        match response.status {
            200 | 203 => Ok(Some(response.json::<One>()?.server)),
            404 => Ok(None),
            _ => Err(refusal(&response)),
        }
    }

    pub fn find(&mut self, filter: &VmFilter) -> Result<Found> {
        let mut next = Some(format!("{}/servers/detail?{}", self.session.nova_url, query(filter)));
        let mut found = Found::None;
        while let Some(url) = next {
            let response = self.call("GET", &url, None)?;
            if response.status != 200 {
                return Err(refusal(&response));
            }
            let page: Page = response.json()?;
            next = Link::find(&page.servers_links, "next").filter(|_| !page.servers.is_empty());
            for vm in page.servers.into_iter().filter(|vm| vm.matches(filter)) {
                let Found::None = found else { return Ok(Found::Several) };
                found = Found::One(vm);
            }
        }
        Ok(found)
    }

    pub fn create(&mut self, request: &Value) -> Step<Vm> {
        let url = format!("{}/servers", self.session.nova_url);
        let response = self.call("POST", &url, Some(&json!({"server": request})))?;
        let why = || reply::refusal("Nova", &response, request["user_data"].as_str());
        match response.status {
            200 | 202 => Ok(response.json::<One>()?.server),
            status if may_pass(status) => Err(Outcome::Transient(why())),
            _ => Err(Outcome::Invalid(why())),
        }
    }

    /// Returns whether there still was such a VM.
    pub fn delete(&mut self, id: &str) -> Result<bool> {
        let response = self.call("DELETE", &self.url_of(id), None)?;
        match response.status {
            202 | 204 => Ok(true),
            404 => Ok(false),
            _ => Err(refusal(&response)),
        }
    }

    fn url_of(&self, id: &str) -> String {
        format!("{}/servers/{}", self.session.nova_url, utf8_percent_encode(id, ESCAPED))
    }

    /// A 401 says that Nova did nothing, so even a create can be repeated after one.
    fn call(&mut self, method: &str, url: &str, body: Option<&Value>) -> Result<Response> {
        let mut request = (self.credentials.request(method, url))
            .header("openstack-api-version", "compute 2.60")
            .header("x-openstack-nova-api-version", "2.60");
        if let Some(body) = body {
            request = request.json(body)?;
        }
        let response = self.cx.send(&request.clone().header("x-auth-token", &self.session.token))?;
        if response.status != 401 {
            return Ok(response);
        }
        self.session = keystone::session(&self.credentials, Some(&self.session), self.cx)?;
        self.cx.send(&request.header("x-auth-token", &self.session.token))
    }
}

fn refusal(response: &Response) -> Error {
    Error::new(reply::refusal("Nova", response, None))
}

/// Whether the same create may succeed later. Over quota is 403, as is a missing role. Both are mended in
/// OpenStack, where no watch would notice.
fn may_pass(status: u16) -> bool {
    matches!(status, 401 | 403 | 408 | 429 | 500 | 502..)
}

/// Only shortens the list, and [`Vm::matches`] decides: Nova silently drops the filters that a user may not use.
fn query(filter: &VmFilter) -> String {
    let name = filter.name.iter().map(|name| format!("name={}", name_query(name)));
    let tags = [("tags", &filter.tags), ("tags-any", &filter.tags_any)].into_iter();
    let tags = tags
        .filter(|(_, tags)| !tags.is_empty())
        .map(|(parameter, tags)| format!("{parameter}={}", utf8_percent_encode(&tags.join(","), ESCAPED)));
    name.chain(tags).collect::<Vec<_>>().join("&")
}

/// Nova takes a regular expression. Backslashes clash with its own treatment of `|`, so special characters
/// become `.`, and the caller compares the names that come back.
fn name_query(name: &str) -> String {
    let pattern = name.replace(|character| r"\^$.|?*+()[]{}".contains(character), ".");
    utf8_percent_encode(&format!("^{pattern}$"), ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_anchored_and_stays_text() {
        assert_eq!(name_query("web-1"), "%5Eweb-1%24");
        assert_eq!(name_query("a|(b &c"), "%5Ea%2E%2Eb%20%26c%24");
    }

    #[test]
    fn tags_stay_text() {
        let filter = json!({"name": "db", "tags": ["a&b", "c"], "tagsAny": ["d=e"], "notTags": ["f"]});
        let filter = serde_json::from_value(filter).unwrap();
        assert_eq!(query(&filter), "name=%5Edb%24&tags=a%26b%2Cc&tags-any=d%3De");
    }

    #[test]
    fn each_part_of_a_filter_must_hold() {
        let vm = json!({"id": "1", "name": "db", "tags": ["a", "b"], "OS-EXT-AZ:availability_zone": "z"});
        let vm: Vm = serde_json::from_value(vm).unwrap();
        for (part, holds, fails) in [
            ("name", json!("db"), json!("DB")),
            ("availabilityZone", json!("z"), json!("y")),
            ("tags", json!(["a", "b"]), json!(["a", "x"])),
            ("tagsAny", json!(["a", "x"]), json!(["x", "a,b"])),
            ("notTags", json!(["a", "x"]), json!(["a", "b"])),
            ("notTagsAny", json!(["x", "y"]), json!(["a", "x"])),
        ] {
            let matches = |value| vm.matches(&serde_json::from_value(json!({part: value})).unwrap());
            assert_eq!([matches(holds), matches(fails)], [true, false], "{part}");
        }
    }

    #[test]
    fn a_create_is_retried_only_if_the_cloud_can_mend_it() {
        assert!([403, 429, 500, 502, 503, 504].into_iter().all(may_pass));
        assert!(![400, 404, 409, 501].into_iter().any(may_pass));
    }
}
