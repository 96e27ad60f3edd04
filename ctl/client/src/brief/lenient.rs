//! Settings in the several ways that people write them.

use std::{fmt, marker::PhantomData, str::FromStr, time::Duration};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, json};

use crate::values;

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    Option::<String>::deserialize(deserializer)?
        .map(|text| values::duration(&text).map_err(de::Error::custom))
        .transpose()
}

pub fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    deserializer.deserialize_any(Repeated { items: Items::Words, item: PhantomData })
}

pub fn sentences<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    deserializer.deserialize_any(Repeated { items: Items::Sentences, item: PhantomData })
}

/// As a repo's, except that a check may be its command alone.
pub fn checks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    let whole =
        |(name, check): (String, Value)| (name, if check.is_string() { json!({"command": check}) } else { check });
    Ok(Option::<Map<_, _>>::deserialize(deserializer)?.into_iter().flatten().map(whole).collect())
}

pub fn pairs<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_any(Repeated { items: Items::Pairs, item: PhantomData })
}

/// The values of a flag that may be repeated: one, a list, or for `KEY=VALUE` a map.
struct Repeated<T> {
    items: Items,
    item: PhantomData<T>,
}

#[derive(Clone, Copy, PartialEq)]
enum Items {
    Words,
    Pairs,
    /// A comma does not part these.
    Sentences,
}

impl<'de, T: FromStr<Err: fmt::Display>> Visitor<'de> for Repeated<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self.items {
            Items::Pairs => "a map, such as {os: linux}",
            Items::Words | Items::Sentences => "a list, such as [a, b]",
        })
    }

    fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        // The commas of a pattern such as `*.{c,h}` are its own.
        let mut braces = 0;
        let parts = |c: char| {
            braces += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && braces == 0 && self.items != Items::Sentences
        };
        let items = text.split(parts).map(str::trim).filter(|item| !item.is_empty());
        items.map(|item| item.parse().map_err(E::custom)).collect()
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(text) = list.next_element::<String>()? {
            items.push(text.parse().map_err(de::Error::custom)?);
        }
        Ok(items)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<T>, A::Error> {
        if self.items != Items::Pairs {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        let mut items = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, String>()? {
            items.push(format!("{key}={value}").parse().map_err(de::Error::custom)?);
        }
        Ok(items)
    }
}
