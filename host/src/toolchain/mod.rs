//! What a plugin's author uses: builds, and the throwaway cluster of `pintle dev` and `pintle test`.

pub mod dev;
pub mod go;
pub mod output;
pub mod rust;
pub mod template;
