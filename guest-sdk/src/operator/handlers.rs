//! The functions that a manifest's names stand for. Each is wrapped where it is declared, so a plugin links only the
//! code for what it has.

use super::conversion::Conversion;
use crate::{Action, Change, Context, Controller, ErrorCode, Key, Kind, Result, error::unless, host::types};

pub type IndexFunction = Box<dyn Fn(&[u8]) -> Result<Vec<String>>>;
type FilterFunction = Box<dyn Fn(&Change) -> Result<bool>>;
/// From a review with a request to one with a response.
type ReviewFunction = Box<dyn Fn(&[u8]) -> Result<Vec<u8>>>;
type ConversionReviewFunction = fn(&[Conversion], &[u8]) -> Result<Vec<u8>>;

#[derive(Default)]
pub struct Handlers {
    pub controllers: Vec<(String, Reconciler)>,
    /// With the name of their controller.
    pub filters: Vec<(String, FilterFunction)>,
    pub indexes: Vec<(Kind, String, IndexFunction)>,
    /// With whether they are mutating.
    pub webhooks: Vec<(String, bool, ReviewFunction)>,
    pub conversions: Vec<Conversion>,
    pub review_conversion: Option<ConversionReviewFunction>,
}

impl Handlers {
    pub fn controller(&self, name: &str) -> Result<Reconciler, String> {
        let found = self.controllers.iter().find(|(own, _)| own == name);
        found.map(|(_, controller)| *controller).ok_or_else(|| missing("controller", name))
    }

    pub fn filter(&self, controller: &str, change: &Change) -> Result<bool, String> {
        for (_, passes) in self.filters.iter().filter(|(own, _)| own == controller) {
            if !passes(change).map_err(|error| error.to_string())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn index(&self, kind: &types::Kind, name: &str) -> Result<&IndexFunction, String> {
        let is_kind = |own: &Kind| own.api_version() == kind.api_version && own.name() == kind.kind;
        let found = self.indexes.iter().find(|(kind, own, _)| is_kind(kind) && own == name);
        found.map(|(.., values)| values).ok_or_else(|| missing("computed index", name))
    }

    pub fn index_all(
        &self,
        kind: &types::Kind,
        names: &[String],
        object: &[u8],
    ) -> Result<Vec<Vec<String>>, String> {
        let mut values = Vec::new();
        for name in names {
            values.push(self.index(kind, name)?(object).map_err(|error| error.to_string())?);
        }
        Ok(values)
    }

    pub fn admit(&self, name: &str, mutating: bool, review: &[u8]) -> Result<Vec<u8>, String> {
        let found = self.webhooks.iter().find(|(own, mutates, _)| own == name && *mutates == mutating);
        let (.., answer) = found.ok_or_else(|| missing("webhook", name))?;
        answer(review).map_err(|error| error.to_string())
    }

    pub fn convert(&self, review: &[u8]) -> Result<Vec<u8>, String> {
        let answer = self.review_conversion.ok_or("the plugin declares no conversion")?;
        answer(&self.conversions, review).map_err(|error| error.to_string())
    }
}

fn missing(what: &str, name: &str) -> String {
    format!("the plugin declares no {what} named {name:?}")
}

/// A [`Controller`] without its type.
#[derive(Clone, Copy)]
pub struct Reconciler {
    pub(crate) pass: fn(Kind, Key) -> Result<Action>,
    pub(crate) map: fn(&Change, &Context) -> Result<Vec<Key>>,
    pub(crate) normalize: fn(&str) -> Option<String>,
}

impl Reconciler {
    pub(crate) const fn of<C: Controller>() -> Self {
        Self { pass: pass::<C>, map: C::map, normalize: C::normalize }
    }
}

fn pass<C: Controller>(kind: Kind, key: Key) -> Result<Action> {
    let cx = &Context::new(kind, key, C::OWNED_CONDITIONS);
    let Some(mut object) = cx.load::<C::Object>()? else {
        return C::absent(cx.key(), cx);
    };
    let result = C::reconcile(&mut object, cx);
    // An object that has gone needs no save, and its deletion brings a pass of its own.
    match (unless(ErrorCode::NotFound, cx.store(&object)), result) {
        (Ok(_), result) => result,
        (Err(unsaved), Ok(_)) => Err(unsaved.context("saving")),
        (Err(unsaved), Err(failed)) => Err(unsaved.context(format_args!("{failed}; and saving"))),
    }
}
