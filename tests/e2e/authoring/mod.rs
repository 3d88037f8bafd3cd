//! A new project, the tutorial, and plugins in other languages.

pub(crate) mod desk;
mod dev;
mod languages;
mod new;
mod site;
mod tutorial;
