//! How each skill has fared, across conversations.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;

use crate::skill::RateLimit;
use crate::support::db::Database;
use crate::trace::CallRecord;

const SCHEMA: &[&str] = &["
    CREATE TABLE calls (
        skill TEXT NOT NULL,
        at INTEGER NOT NULL,
        succeeded INTEGER NOT NULL,
        duration_ms INTEGER,
        after_skill TEXT
    );
    CREATE TABLE rate_limited_starts (skill TEXT NOT NULL, at INTEGER NOT NULL);
"];

pub struct Stats(Database);

#[derive(Clone, Debug, Default, Serialize)]
pub struct SkillStats {
    pub calls: usize,
    pub success_rate: Option<f64>,
    /// The median duration of the calls that ran.
    pub median_ms: Option<u32>,
    pub p95_ms: Option<u32>,
    /// The skills that most often came next, with how often.
    pub next: Vec<(String, usize)>,
    pub last_used: Option<Timestamp>,
}

impl Stats {
    pub fn new(data_dir: &Path) -> Self {
        Self(Database::new(data_dir.join("usage.db"), SCHEMA).unsynced())
    }

    pub fn record(&self, call: &CallRecord, after_skill: Option<&str>) -> Result<()> {
        let duration = (call.attempts > 0).then_some(call.duration_ms as i64);
        let row = params![
            call.skill,
            Timestamp::now().as_millisecond(),
            call.result.is_success(),
            duration,
            after_skill
        ];
        self.0.with(|connection| {
            Ok(connection.execute("INSERT INTO calls VALUES (?, ?, ?, ?, ?)", row).map(drop)?)
        })
    }

    /// Counts one start against a rate limit, or gives the seconds until one is allowed.
    pub fn admit(&self, skill: &str, limit: RateLimit) -> Result<Option<i64>> {
        let (now, period) = (Timestamp::now().as_millisecond(), limit.period.as_millis() as i64);
        self.0.transaction(|connection| {
            connection.execute(
                "DELETE FROM rate_limited_starts WHERE skill = ? AND at <= ?",
                params![skill, now - period],
            )?;
            let query =
                "SELECT count(*), coalesce(min(at), ?) FROM rate_limited_starts WHERE skill = ?";
            let (recent, oldest): (u32, i64) =
                connection.query_row(query, params![now, skill], |row| row.try_into())?;
            if recent >= limit.calls {
                return Ok(Some((oldest + period - now) / 1000 + 1));
            }
            connection
                .execute("INSERT INTO rate_limited_starts VALUES (?, ?)", params![skill, now])?;
            Ok(None)
        })
    }

    pub fn by_skill(&self) -> Result<BTreeMap<String, SkillStats>> {
        #[derive(Default)]
        struct Totals {
            calls: usize,
            successes: usize,
            durations: Vec<u32>,
            next: BTreeMap<String, usize>,
            last: i64,
        }
        if !self.0.exists() {
            return Ok(BTreeMap::new());
        }
        type Row = (String, i64, bool, Option<u32>, Option<String>);
        let rows: Vec<Row> = self.0.with(|connection| {
            Ok(connection
                .prepare("SELECT * FROM calls")?
                .query_map([], |row| row.try_into())?
                .collect::<Result<_, _>>()?)
        })?;
        let mut tallies = BTreeMap::<String, Totals>::new();
        for (skill, at, succeeded, duration, after_skill) in rows {
            if let Some(before) = after_skill {
                *tallies.entry(before).or_default().next.entry(skill.clone()).or_default() += 1;
            }
            let tally = tallies.entry(skill).or_default();
            tally.calls += 1;
            tally.successes += usize::from(succeeded);
            tally.durations.extend(duration);
            tally.last = tally.last.max(at);
        }
        let summarise = |mut tally: Totals| {
            tally.durations.sort_unstable();
            let percentile = |percent: usize| {
                tally
                    .durations
                    .get((tally.durations.len() * percent).div_ceil(100).saturating_sub(1))
                    .copied()
            };
            let mut next: Vec<_> = tally.next.into_iter().collect();
            next.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            next.truncate(3);
            SkillStats {
                calls: tally.calls,
                success_rate: (tally.calls > 0)
                    .then(|| tally.successes as f64 / tally.calls as f64),
                median_ms: percentile(50),
                p95_ms: percentile(95),
                next,
                last_used: Timestamp::from_millisecond(tally.last).ok().filter(|_| tally.calls > 0),
            }
        };
        Ok(tallies.into_iter().map(|(skill, tally)| (skill, summarise(tally))).collect())
    }
}

impl SkillStats {
    pub fn describe_next(&self) -> String {
        self.next
            .iter()
            .map(|(skill, count)| format!("{skill} ×{count}"))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
