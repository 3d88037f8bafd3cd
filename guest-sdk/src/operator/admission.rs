//! Answers an AdmissionReview with a plugin's function.

use std::cell::RefCell;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

use super::{Operation, json_patch};
use crate::{Context, Error, Key, Kind, Resource, Result, json};

/// The request that a webhook is asked about.
pub struct Admission {
    request: Request,
    context: Context,
    warnings: RefCell<Vec<String>>,
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    operation: Operation,
    kind: RequestKind,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    user_info: User,
    object: Option<Box<RawValue>>,
    old_object: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct RequestKind {
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
    groups: Vec<String>,
}

impl Admission {
    pub fn operation(&self) -> Operation {
        self.request.operation
    }

    /// The object as it is stored. `None` for a create.
    pub fn old<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let parse =
            |old: &RawValue| json::parse(old.get().as_bytes(), || format!("the stored {}", self.label()));
        self.request.old_object.as_deref().map(parse).transpose()
    }

    /// Who made the request.
    pub fn user(&self) -> &str {
        &self.request.user_info.username
    }

    /// The groups of whoever made the request.
    pub fn groups(&self) -> &[String] {
        &self.request.user_info.groups
    }

    /// Shows the client a warning, whether or not the request is refused.
    pub fn warn(&self, message: impl std::fmt::Display) {
        self.warnings.borrow_mut().push(message.to_string());
    }

    /// For reads, by default in the request's namespace. A webhook cannot write.
    pub fn context(&self) -> &Context {
        &self.context
    }

    fn parse(review: &[u8]) -> Result<Self> {
        let Review { request } = json::parse(review, || "the review".into())?;
        let context = Context::new(Kind::of("", "", ""), Key::new(&request.namespace, &request.name), &[]);
        Ok(Self { request, context, warnings: RefCell::default() })
    }

    fn label(&self) -> String {
        format!("{} {}", self.request.kind.kind, self.context.key())
    }

    /// A misfit is the fault of the request, so it is a refusal.
    fn object<T: Resource>(&self) -> Result<T> {
        let text = self.request.object.as_ref().or(self.request.old_object.as_ref());
        json::parse(text.map_or("null", |text| text.get()).as_bytes(), || self.label()).map_err(Error::new)
    }

    /// `outcome` has the patch, if there is one.
    fn answer(self, outcome: Result<Option<String>>) -> Result<Vec<u8>> {
        let mut response = match outcome {
            Ok(None) => json!({"allowed": true}),
            Ok(Some(patch)) => {
                json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch)})
            }
            Err(failure) if failure.is_failed_call() => return Err(failure),
            Err(refusal) => json!({
                "allowed": false,
                "status": {"code": 403, "reason": "Forbidden", "message": refusal.to_string()},
            }),
        };
        response["uid"] = self.request.uid.into();
        let warnings = self.warnings.into_inner();
        if !warnings.is_empty() {
            response["warnings"] = Value::from(warnings);
        }
        let review =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        Ok(review.to_string().into())
    }
}

pub fn validate<T: Resource>(
    review: &[u8],
    validate: impl Fn(&T, &Admission) -> Result<()>,
) -> Result<Vec<u8>> {
    let admission = Admission::parse(review)?;
    let outcome = admission.object().and_then(|object| validate(&object, &admission));
    admission.answer(outcome.map(|()| None))
}

pub fn mutate<T: Resource>(
    review: &[u8],
    mutate: impl Fn(&mut T, &Admission) -> Result<()>,
) -> Result<Vec<u8>> {
    let admission = Admission::parse(review)?;
    let outcome = admission.object().and_then(|mut object: T| {
        let before = json::write_object(&object, 0)?;
        mutate(&mut object, &admission)?;
        let after = json::write_object(&object, before.len())?;
        // A delete has no object to change.
        match admission.request.object.as_ref().filter(|_| before != after) {
            Some(original) => {
                json_patch::of_edit(original.get(), str::from_utf8(&before)?, str::from_utf8(&after)?)
            }
            None => Ok(None),
        }
    });
    admission.answer(outcome)
}
