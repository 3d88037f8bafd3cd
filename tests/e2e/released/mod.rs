//! The two promises about a release: what was written against it keeps working, and what was stored with it
//! opens whole. Each test runs for every folder in `tests/released`. When one fails, fix the product.

mod artifact;
mod contract;
mod freeze;
mod lists;
mod recordings;
mod release;
mod resources;
mod sdk;
mod witness;
