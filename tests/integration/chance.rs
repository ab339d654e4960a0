//! The verdicts of `why` and `fix` on models that are sampled. Each seed is a model of its own.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use crate::fixing::{fix, is_for_writer, with_cases};
use crate::support::*;

const SEEDS: u64 = 40;

/// `pick` gets a number from 0 to 1. It is new each time a request comes, whatever the order of the others.
fn sampled(seed: u64, pick: fn(&Request, f64) -> &'static str) -> Server {
    let asked = Mutex::new(HashMap::<Vec<u8>, u64>::new());
    Server::answering(move |_, request| {
        let mut hasher = DefaultHasher::new();
        let times = *asked
            .lock()
            .unwrap()
            .entry(request.bytes.clone())
            .and_modify(|times| *times += 1)
            .or_default();
        (seed, &request.bytes, times).hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        if !is_for_writer(request) {
            return call(pick(request, random.f64()), json!({}));
        }
        let is_for_refund = request.body.to_string().contains("of the skill `refund`");
        say(&format!(
            "{} orders, way {}.",
            if is_for_refund { "Repays" } else { "Follows" },
            random.u8(..)
        ))
    })
}

fn verdicts(seeds: u64, pick: fn(&Request, f64) -> &'static str) -> Vec<Value> {
    let verdict = |seed| {
        let sandbox = with_cases(25);
        let report = fix(&sandbox, &sampled(seed, pick), "--json --write").json();
        assert_eq!(sandbox.read("tools.json").contains("way"), report["verdict"] == "better");
        assert!(report["error"].is_null(), "{report}");
        report["verdict"].clone()
    };
    (0..seeds).map(verdict).collect()
}

#[test]
fn fix_rarely_finds_a_gain_on_a_model_that_picks_at_random() {
    let verdicts = verdicts(SEEDS, |_, chance| if chance < 0.5 { "refund" } else { "track" });
    assert!(verdicts.iter().filter(|verdict| *verdict == "better").count() <= 2, "{verdicts:?}");
}

#[test]
fn fix_finds_a_real_gain_on_a_model_that_errs_one_time_in_ten() {
    let verdicts = verdicts(10, |request, chance| {
        let sent = request.body.to_string();
        let would_refund = sent.contains("money") && sent.contains("Repays");
        if would_refund == (chance >= 0.1) { "refund" } else { "track" }
    });
    assert_eq!(verdicts, ["better"; 10]);
}

fn causes(seeds: u64, pick: fn(&Request, f64) -> &'static str) -> Vec<Value> {
    let sandbox = with_cases(0);
    let cause = |seed| {
        let line = format!(
            "why 'My money' --expect refund --skills tools.json --json {}",
            sampled(seed, pick).flags()
        );
        sandbox.run(&line).exits(0).json()["conclusion"]["cause"].clone()
    };
    (0..seeds).map(cause).collect()
}

#[test]
fn why_rarely_names_a_cause_on_a_model_that_ignores_the_request() {
    let causes = causes(SEEDS, |_, chance| if chance < 0.2 { "refund" } else { "track" });
    let named = causes.iter().filter(|cause| !cause.is_null() && *cause != "unstable").count();
    let unstable = causes.iter().filter(|cause| *cause == "unstable").count();
    assert!(named <= 2 && unstable >= 35, "{causes:?}");
}

#[test]
fn why_finds_a_real_cause_on_a_model_that_errs_one_time_in_ten() {
    let causes = causes(10, |request, chance| {
        let is_told = request.body["tools"].to_string().contains("money");
        if is_told == (chance >= 0.1) { "refund" } else { "track" }
    });
    assert!(causes.iter().filter(|cause| *cause == "missing_wording").count() >= 9, "{causes:?}");
}
