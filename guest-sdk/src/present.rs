//! Serialises a value without the members that are `None`. A JSON null, which `serde_json` writes the same way, stays.

use std::fmt;

use serde::ser::{self, Impossible, Serialize, Serializer};
use serde_json::Value;

/// Wraps a value, and in turn the serialiser and each compound that it passes through.
pub(crate) struct Present<T>(pub T);

impl<T: Serialize> Serialize for Present<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Present(serializer))
    }
}

/// Calls `$each!` with the signatures of `Serializer`'s methods that take no value to serialise in turn.
macro_rules! methods {
    ($each:ident) => {
        $each! {
            serialize_bool(value: bool) -> Ok; serialize_char(value: char) -> Ok;
            serialize_i8(value: i8) -> Ok; serialize_i16(value: i16) -> Ok; serialize_i32(value: i32) -> Ok;
            serialize_i64(value: i64) -> Ok; serialize_i128(value: i128) -> Ok;
            serialize_u8(value: u8) -> Ok; serialize_u16(value: u16) -> Ok; serialize_u32(value: u32) -> Ok;
            serialize_u64(value: u64) -> Ok; serialize_u128(value: u128) -> Ok;
            serialize_f32(value: f32) -> Ok; serialize_f64(value: f64) -> Ok;
            serialize_str(value: &str) -> Ok; serialize_bytes(value: &[u8]) -> Ok; serialize_unit() -> Ok;
            serialize_unit_variant(name: &'static str, index: u32, variant: &'static str) -> Ok;
            serialize_seq(length: Option<usize>) -> SerializeSeq;
            serialize_tuple(length: usize) -> SerializeTuple;
            serialize_tuple_struct(name: &'static str, length: usize) -> SerializeTupleStruct;
            serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, length: usize) -> SerializeTupleVariant;
            serialize_map(length: Option<usize>) -> SerializeMap;
            serialize_struct(name: &'static str, length: usize) -> SerializeStruct;
            serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, length: usize) -> SerializeStructVariant;
        }
    };
}

macro_rules! forward {
    (@wrap Ok) => { std::convert::identity };
    (@wrap SerializeMap) => { |map| Entries { map, key: Value::Null } };
    (@wrap $compound:ident) => { Present };
    ($($method:ident($($name:ident: $type:ty),*) -> $result:ident;)*) => {$(
        fn $method(self, $($name: $type),*) -> Result<Self::$result, S::Error> {
            self.0.$method($($name),*).map(forward!(@wrap $result))
        }
    )*};
}

impl<S: Serializer> Serializer for Present<S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type SerializeSeq = Present<S::SerializeSeq>;
    type SerializeTuple = Present<S::SerializeTuple>;
    type SerializeTupleStruct = Present<S::SerializeTupleStruct>;
    type SerializeTupleVariant = Present<S::SerializeTupleVariant>;
    type SerializeMap = Entries<S::SerializeMap>;
    type SerializeStruct = Present<S::SerializeStruct>;
    type SerializeStructVariant = Present<S::SerializeStructVariant>;

    methods!(forward);

    fn serialize_none(self) -> Result<S::Ok, S::Error> {
        self.0.serialize_none()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        value.serialize(self)
    }

    fn serialize_unit_struct(self, name: &'static str) -> Result<S::Ok, S::Error> {
        self.0.serialize_unit_struct(name)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.0.serialize_newtype_variant(name, index, variant, &Present(value))
    }
}

macro_rules! compounds {
    ($($compound:ident::$method:ident($($name:ident)?);)*) => {$(
        impl<S: ser::$compound> ser::$compound for Present<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<(), S::Error> {
                $(if is_none(value) {
                    return self.0.skip_field($name);
                })?
                self.0.$method($($name,)? &Present(value))
            }

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(name);
    SerializeStructVariant::serialize_field(name);
}

pub(crate) struct Entries<S> {
    map: S,
    /// A key that came apart from its value.
    key: Value,
}

impl<S: ser::SerializeMap> ser::SerializeMap for Entries<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), S::Error> {
        self.key = serde_json::to_value(key).map_err(ser::Error::custom)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), S::Error> {
        let key = self.key.take();
        self.serialize_entry(&key, value)
    }

    fn serialize_entry<K: Serialize + ?Sized, T: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &T,
    ) -> Result<(), S::Error> {
        if is_none(value) { Ok(()) } else { self.map.serialize_entry(key, &Present(value)) }
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.map.end()
    }
}

fn is_none(value: &(impl Serialize + ?Sized)) -> bool {
    value.serialize(OnlyNone).is_ok()
}

/// Fails at once for anything that is there.
struct OnlyNone;

macro_rules! refuse {
    ($($method:ident($($name:ident: $type:ty),*) -> $result:ident;)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<Self::$result, fmt::Error> {
            Err(fmt::Error)
        }
    )*};
}

impl Serializer for OnlyNone {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Impossible<(), fmt::Error>;
    type SerializeTuple = Self::SerializeSeq;
    type SerializeTupleStruct = Self::SerializeSeq;
    type SerializeTupleVariant = Self::SerializeSeq;
    type SerializeMap = Self::SerializeSeq;
    type SerializeStruct = Self::SerializeSeq;
    type SerializeStructVariant = Self::SerializeSeq;

    methods!(refuse);

    fn serialize_none(self) -> fmt::Result {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> fmt::Result {
        value.serialize(self)
    }

    fn serialize_unit_struct(self, _: &'static str) -> fmt::Result {
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> fmt::Result {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> fmt::Result {
        Err(fmt::Error)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::{json, value::RawValue};

    use super::*;

    #[derive(serde::Serialize)]
    enum Choice {
        Named { unset: Option<u8> },
    }

    #[derive(serde::Serialize)]
    struct Sample {
        unset: Option<u8>,
        null: Option<Value>,
        list: Vec<Option<Choice>>,
        raw: Box<RawValue>,
        #[serde(flatten)]
        rest: BTreeMap<u8, Option<Value>>,
    }

    #[test]
    fn none_is_left_out_and_null_stays() {
        let sample = Sample {
            unset: None,
            null: Some(Value::Null),
            list: vec![None, Some(Choice::Named { unset: None })],
            raw: RawValue::from_string(r#"{"a":null}"#.into()).unwrap(),
            rest: [(1, None), (2, Some(json!({"cpu": null})))].into(),
        };
        assert_eq!(
            serde_json::to_string(&Present(sample)).unwrap(),
            r#"{"null":null,"list":[null,{"Named":{}}],"raw":{"a":null},"2":{"cpu":null}}"#
        );
    }
}
