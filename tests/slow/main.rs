//! The tests that take too long for every change. `make test-slow` runs them.

mod chaos;
mod dev;
mod go;
mod large_objects;
mod openstack;
mod wasi;
