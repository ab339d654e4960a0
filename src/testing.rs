//! Generators shared by the property tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2030), failure_persistence: None, ..Config::default() }
}

/// Any JSON, leaning towards text that looks like numbers, dates and more JSON.
pub fn json() -> impl Strategy<Value = Value> {
    let lookalikes = r#" ?[0-9]{1,3}(\.0{1,3})?|20[0-9]{2}[-/][0-9]{1,2}[-/][0-9]{1,2}([ T][0-9]{1,2}:[0-9]{2}(:00Z)?)?|[0-9]{1,2}(pm|:30)|INBOX|True|\["2030/6/4"\]|\{"a":"false"\}"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (-1e6..1e6f64).prop_map(Value::from),
        ".{0,12}".prop_map(Value::from),
        lookalikes.prop_map(Value::from),
        lookalikes.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 48, 8, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..8).prop_map(Value::from),
            prop::collection::btree_map("[a-c]|items|summary", inner, 0..4)
                .prop_map(|fields| json!(fields)),
        ]
    })
}
