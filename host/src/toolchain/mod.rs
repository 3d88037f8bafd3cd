//! What a plugin's author uses: builds, and the throwaway cluster of `pintle dev`.

pub mod dev;
pub mod go;
mod output;
pub mod rust;
pub mod template;
