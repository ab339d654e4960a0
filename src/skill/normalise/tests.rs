use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::skill::validate;
use crate::testing;

fn schema() -> Value {
    json!({"type": "object", "required": ["a"], "$defs": {"N": {"type": "integer"}}, "properties": {
        "a": {"type": "string", "format": "date-time"},
        "b": {"anyOf": [{"$ref": "#/$defs/N"}, {"type": "null"}]},
        "c": {"type": "string", "enum": ["email", "inbox"], "default": "email"},
        "d": {"type": "array", "items": {"type": "string", "format": "date"}},
        "e": {"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"type": "string", "format": "time"}}},
    }})
}

fn mend(arguments: &Value) -> Value {
    normalise(&schema(), arguments, &Clock::new(None, Some("Asia/Shanghai")).unwrap())
}

#[test]
fn mends_what_is_certain() {
    let sent = json!({"a": "2030-6-4 14:00", "b": "90", "c": "INBOX", "d": "2030/06/04", "e": {"a": "True", "b": "2pm"}});
    let mended = json!({"a": "2030-06-04T14:00:00+08:00", "b": 90, "c": "inbox", "d": ["2030-06-04"], "e": {"a": true, "b": "14:00"}});
    assert_eq!(mend(&sent), mended);
    assert_eq!(mend(&json!({"b": null, "c": null, "d": null})), json!({"b": null, "c": "email"}));
}

#[test]
fn guesses_nothing() {
    let sent = json!({"a": "next Tuesday", "b": "1.000", "c": "mail", "d": ["04/06/2030"], "e": {"a": "yes", "b": "2"}});
    assert_eq!(mend(&sent), sent);
}

proptest! {
    #![proptest_config(testing::seeded(512))]
    #[test]
    fn is_idempotent(fields in prop::collection::btree_map("[a-e]", testing::json(), 0..5)) {
        let once = mend(&json!(fields));
        prop_assert_eq!(mend(&once), once);
    }
}

/// As pydantic 2 and zod 4 write them.
fn foreign() -> Value {
    let tagged = |tag: &str, field: &str| json!({"type": "object", "required": ["a", field], "properties": {"a": {"const": tag, "type": "string"}, field: {"type": "string"}}});
    json!({"type": "object", "$defs": {"Cat": tagged("cat", "b"), "Dog": tagged("dog", "c")}, "properties": {
        "pet": {"anyOf": [{"oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}], "discriminator": {"propertyName": "a"}}, {"type": "null"}], "default": null},
        "tags": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}], "default": null},
        "note": {"type": ["string", "null"]},
        "again": {"$ref": "#/properties/note"},
        "owner": {"type": "string", "nullable": true},
        "level": {"enum": ["low", "Low", null]},
        "any": {"title": "Any"},
        "id": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
        "size": {"type": ["integer", "boolean"]},
        "pair": {"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}], "items": {"type": "boolean"}},
        "link": {"type": "string", "format": "uri"},
        "order": {"type": "string", "enum": ["new"], "default": ""},
    }})
}

/// What the skill would get, or else the faults.
fn checked(schema: &Value, sent: &Value) -> Result<Value, String> {
    let clock = Clock::new(None, Some("Europe/Berlin")).unwrap();
    let mended = normalise(schema, sent, &clock);
    let problems = validate::problems(schema, &mended, &clock, |_| false).unwrap();
    let faults: Vec<_> =
        problems.iter().map(|p| format!("{}: {} ({})", p.field, p.message, p.expected)).collect();
    if faults.is_empty() { Ok(mended) } else { Err(faults.join("; ")) }
}

#[test]
fn what_a_foreign_schema_allows_is_kept() {
    let sent = json!({"pet": null, "again": null, "owner": null, "level": null, "any": null, "id": "7", "link": "https://a.example/Köln?f[a]=1"});
    assert_eq!(checked(&foreign(), &sent), Ok(sent));
}

#[test]
fn a_union_is_mended_where_one_reading_fits_and_else_names_the_nearest_branch() {
    let check = |sent| checked(&foreign(), &sent);
    assert_eq!(
        check(json!({"pet": r#"{"a": "dog", "c": 5}"#, "size": "3"})),
        Ok(json!({"pet": {"a": "dog", "c": "5"}, "size": 3}))
    );
    for (sent, fault) in [
        (json!({"pet": {"a": "dog", "b": "x"}}), "pet.c: is required (string)"),
        (json!({"pet": r#"{"a": "cat"}"#}), "pet.b: is required (string)"),
        (
            json!({"pet": {"a": "eel", "b": "x"}}),
            "pet.a: is not one of the allowed values (cat, or dog)",
        ),
        (json!({"id": []}), "id: fits none of the allowed forms (integer, or string)"),
        (json!({"tags": ""}), "tags: \"\" is not a list; for no value, leave it out (array)"),
        (
            json!({"tags": "null"}),
            "tags: \"null\" is not a list; for no value, leave it out (array)",
        ),
    ] {
        assert_eq!(check(sent), Err(fault.into()));
    }
    let either = json!({"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]});
    assert!(
        checked(&either, &json!({}))
            .unwrap_err()
            .starts_with("a: is required, or else another form needs b")
    );
}

#[test]
fn a_time_takes_the_zone_beside_it_and_the_spelling_that_its_pattern_wants() {
    let time = json!({"type": "string", "format": "date-time"});
    let utc = json!({"type": "string", "format": "date-time", "pattern": ":\\d\\d:\\d\\dZ$"});
    let schema =
        json!({"properties": {"at": time, "utc": utc, "end": {"properties": {"at": time}}}});
    for (sent, pointer, mended) in [
        (
            json!({"at": "2030-06-04T14:00", "timeZone": "Asia/Tokyo"}),
            "/at",
            "2030-06-04T14:00:00+09:00",
        ),
        (
            json!({"tz": "UTC", "end": {"at": "2030-06-04T14:00", "time_zone": "-05:00"}}),
            "/end/at",
            "2030-06-04T14:00:00-05:00",
        ),
        (
            json!({"at": "2030-06-04 14:00:00.25", "zone": "eu-west-1"}),
            "/at",
            "2030-06-04T14:00:00.25+02:00",
        ),
        (json!({"utc": "2030-06-04T14:00Z"}), "/utc", "2030-06-04T14:00:00Z"),
        (json!({"utc": "2030-06-04T14:00:00+02:00"}), "/utc", "2030-06-04T12:00:00Z"),
    ] {
        assert_eq!(checked(&schema, &sent).unwrap().pointer(pointer).unwrap(), mended);
    }
    let unclear = json!({"at": "2030-06-04T14:00", "timeZone": "Pacific Standard Time"});
    assert!(checked(&schema, &unclear).unwrap_err().contains("has no offset"));
}

proptest! {
    #![proptest_config(testing::seeded(128))]
    #[test]
    fn a_valid_argument_reaches_the_skill_unchanged(value in testing::json()) {
        let schema = foreign();
        let validator = schema::validator(&schema).unwrap();
        let is_valid = |name: &&String| validator.is_valid(&json!({*name: value}));
        let names = schema["properties"].as_object().unwrap().keys().filter(is_valid);
        let sent: Value = names.map(|name| (name.clone(), value.clone())).collect();
        prop_assert_eq!(checked(&schema, &sent), Ok(sent));
    }
}
