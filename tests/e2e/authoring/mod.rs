//! A new project, the tutorial, and plugins in other languages.

pub(crate) mod desk;
mod dev;
mod ecosystem;
mod languages;
mod new;
mod site;
mod test;
mod trial;
mod tutorial;
mod twins;
