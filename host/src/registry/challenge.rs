//! What a registry asks for, and the exchange of a login for a token.

use http::{HeaderMap, HeaderValue, Method, header::WWW_AUTHENTICATE};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{Failure, Login, credentials::header, transport::Request};

/// Commas at which a challenge that cannot be read whole is cut.
const MOST_CUTS: usize = 16;

#[derive(Clone)]
pub enum Challenge {
    /// Also if it says nothing that is understood.
    Basic,
    Bearer {
        realm: Url,
        service: Option<String>,
        scope: Option<String>,
    },
}

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Result<Self, Failure> {
        let offers =
            headers.get_all(WWW_AUTHENTICATE).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let bearer = offers.into_iter().find_map(|offer| {
            // Some put an unquoted scope, or other junk, after what matters.
            let ends =
                [offer.len()].into_iter().chain(offer.rmatch_indices(',').map(|(at, _)| at).take(MOST_CUTS));
            let challenges =
                ends.into_iter().find_map(|end| http_auth::parse_challenges(&offer[..end]).ok())?;
            let own = challenges.into_iter().find(|own| own.scheme.eq_ignore_ascii_case("bearer"))?;
            let parameter = |wanted| {
                Some(own.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1.to_unescaped())
            };
            Some(["realm", "service", "scope"].map(parameter))
        });
        let Some([realm, service, scope]) = bearer else { return Ok(Self::Basic) };
        let realm = realm.and_then(|realm| Url::parse(&realm).ok()).ok_or_else(|| {
            Failure::Unavailable("the registry wants a token, but does not say where to get one".into())
        })?;
        Ok(Self::Bearer { realm, service, scope })
    }

    /// With its `Authorization`. `None` if this login is not to be exchanged.
    pub fn token_request(
        &self,
        own_scope: &str,
        login: Option<&Login>,
    ) -> Option<(Request, Option<HeaderValue>)> {
        let Self::Bearer { realm, service, scope } = self else { return None };
        let asked =
            scope.iter().flat_map(|scope| scope.split_whitespace()).filter(|scope| *scope != own_scope);
        let (scopes, mut url): (Vec<_>, _) = (asked.chain([own_scope]).collect(), realm.clone());
        let service = service.as_deref().map(|service| ("service", service));
        let (request, authorization) = match login {
            Some(Login::RegistryToken(_)) => return None,
            Some(Login::IdentityToken(token)) => {
                let grant = [
                    ("grant_type", "refresh_token"),
                    ("refresh_token", token),
                    ("client_id", "pintle"),
                    ("scope", &scopes.join(" ")),
                ];
                let form = form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(grant)
                    .extend_pairs(service)
                    .finish();
                let body = Some(("application/x-www-form-urlencoded", form.into()));
                (Request { body, is_confidential: true, ..Request::new(Method::POST, url) }, None)
            }
            Some(Login::Password(_)) | None => {
                url.query_pairs_mut()
                    .extend_pairs(scopes.iter().map(|scope| ("scope", scope)))
                    .extend_pairs(service);
                (
                    Request::new(Method::GET, url),
                    if let Some(Login::Password(own)) = login { Some(own.clone()) } else { None },
                )
            }
        };
        Some((request, authorization))
    }
}

/// The `Authorization` for a token service's reply.
pub fn token(body: &[u8]) -> Result<HeaderValue, Failure> {
    let none = || Failure::Unavailable("the registry's token service sent no token".into());
    let body: Value = serde_json::from_slice(body).map_err(|_| none())?;
    let token = ["access_token", "token"]
        .iter()
        .find_map(|name| body[name].as_str().filter(|token| !token.is_empty()));
    token.and_then(|token| header("Bearer", token)).ok_or_else(none)
}
