//! Compresses the objects of one watch. They share most of their text, so each is small only with a dictionary.

use std::cell::RefCell;

use zstd::zstd_safe::{CCtx, CDict, DCtx, DDict, compress_bound};

const SIZE: usize = 64 << 10;
/// Higher ones save little more, and lists would wait for them.
const LEVEL: i32 = 1;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub struct Dictionary {
    packing: CDict<'static>,
    unpacking: DDict<'static>,
}

impl Dictionary {
    /// Takes a tenth of a second or so.
    pub fn train(samples: &[&[u8]]) -> Self {
        // Objects that have nothing in common, or are too few, are compressed each by itself.
        let trained = zstd::dict::from_samples(samples, SIZE).unwrap_or_default();
        Self { packing: CDict::create(&trained, LEVEL), unpacking: DDict::create(&trained) }
    }

    pub fn pack(&self, json: &str) -> Vec<u8> {
        let mut packed = Vec::with_capacity(compress_bound(json.len()));
        COMPRESSOR
            .with_borrow_mut(|context| {
                context.compress_using_cdict(&mut packed, json.as_bytes(), &self.packing)
            })
            .expect("there is room for the worst case");
        packed
    }

    pub fn unpack(&self, packed: &[u8], size: usize) -> Box<str> {
        let mut json = Vec::with_capacity(size);
        DECOMPRESSOR
            .with_borrow_mut(|context| context.decompress_using_ddict(&mut json, packed, &self.unpacking))
            .expect("this dictionary has packed it");
        String::from_utf8(json).expect("it was text").into()
    }
}
