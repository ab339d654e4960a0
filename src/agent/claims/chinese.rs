//! Finds the claims of a change in a Chinese sentence, simplified or traditional.

use std::sync::LazyLock;

use regex::Regex;

use super::claim::Deed::{Change, Create, Remove, Send};
use super::claim::{Claim, Meaning, Phrasing, pattern, verbs_in};

static VERBS: LazyLock<[Meaning; 7]> = LazyLock::new(|| {
    [
        Meaning::new("[预預][订訂定约約留]|[订訂约約]|留|创建|創建|新建|建立", &[Create]),
        Meaning::new(
            "安排|[设設][置定]?|添加|新增|加[入上进到]?|改[订訂]|重新[预預][订訂]",
            &[Create, Change],
        ),
        Meaning::new(
            "改[到为為成期在名]?|[换換][到成为為]?|更[换換]|[挪移调調][到至]|推[迟遲]|延[后後期长長]|提前|[缩縮]短|重命名",
            &[Change],
        ),
        Meaning::new("取消|撤[销銷]|[删刪][除掉]?|退[订訂]", &[Remove]),
        Meaning::new("移[除出]|去掉|[释釋]放", &[Remove, Change]),
        Meaning::new(
            "通知|告知|告[诉訴]|邀[请請]|[发發][送出给給]|[发發][邮郵]件|[转轉][发發]",
            &[Send],
        ),
        Meaning::new(
            "更新|修改|更改|[变變]更|[调調]整|保存|提交|支付|付款|退款|[转轉][账帳]|下[单單]|[发發]布|部署|[关關][闭閉]|上[传傳]|[处處]理",
            &[],
        ),
    ]
});

struct Grammar {
    clause: Regex,
    /// Makes the rest of the sentence a supposition.
    condition: Regex,
    /// Before a verb, keeps it from being asserted.
    doubt: Regex,
    /// The same, after it.
    retraction: Regex,
    /// Before a word that can be a verb, makes it a noun or a part of another word.
    noun: Regex,
    /// Before a verb, says that it is done.
    already: Regex,
    /// The same, after it.
    finished: Regex,
    own: Regex,
    by_others: Regex,
    bare: Regex,
    promise: Regex,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar {
    clause: pattern(r"[，,；;：]|[并並]且?|同[时時]|然[后後]|但是?|不[过過]"),
    condition: pattern("如果|若|一旦|假如|要是"),
    doubt: pattern(
        "[没沒未不]|[无無][法需]|是否|能否|需要|(?:^|[^邀申])[请請][^求]|可以|可能|等[您你]",
    ),
    retraction: pattern(
        r"^(?:好?的|[满滿]|失[败敗]|不了|[单單])|(?:[后後吗嗎么没沒]|的[话話]|[没沒]有)\W*$|[?？]$|[还還尚][没沒未]",
    ),
    noun: pattern("[的有将將把大参參]$"),
    already: pattern("已|成功|[刚剛]"),
    finished: pattern(
        r"^(?:[好完][了啦]|[好完]\W*$|了|去了|(?:已[经經]?)?(?:成功|完成|完[毕畢]|[确確][认認]))",
    ),
    own: pattern("我|[为為帮幫给給替][您你]"),
    by_others: pattern("[别別他有]人|其他|^[您你]已"),
    bare: pattern(
        r"^(?:好的?[，,])?(?:都|已[经經]?|全部)*(?:搞定|完成|[办辦弄]好|[办辦]妥)[了啦]?\s*(?:$|[。！!，,])",
    ),
    promise: pattern("[会會将將].*提醒[您你]"),
});

/// `sentence` is in plain words.
pub fn claims(sentence: &str) -> Vec<Claim> {
    let grammar = &*GRAMMAR;
    let mut claims = Vec::new();
    if grammar.bare.is_match(sentence) {
        let (verb, clause) = Default::default();
        claims.push(Claim { form: Phrasing::Bare, deeds: &[], verb, clause });
    }
    let mut start = 0;
    let mut carried = None;
    let breaks = grammar.clause.find_iter(sentence).map(|found| found.range());
    for gap in breaks.chain(std::iter::once(sentence.len()..sentence.len())) {
        let clause = sentence[start..gap.start].trim();
        if grammar.condition.is_match(clause) || clause.ends_with(['后', '後']) {
            break;
        }
        let claim = claim_of(clause, carried);
        // In "已预订A201并通知Mia", the one 已 serves both verbs.
        let is_joined = sentence[gap.clone()].starts_with(['并', '並']);
        carried = claim.as_ref().map(|claim| claim.form).filter(|_| is_joined);
        claims.extend(claim);
        start = gap.end;
    }
    claims
}

/// Most of these verbs are nouns too, so a clause makes one claim at most.
fn claim_of(clause: &str, carried: Option<Phrasing>) -> Option<Claim> {
    let grammar = &*GRAMMAR;
    let claim = |form, deeds, verb: &str| Claim {
        form,
        deeds,
        verb: verb.to_owned(),
        clause: clause.to_owned(),
    };
    if grammar.promise.is_match(clause) {
        let is_doubted = grammar.doubt.is_match(clause) || grammar.retraction.is_match(clause);
        return (!is_doubted).then(|| claim(Phrasing::Event, &[Create], "提醒"));
    }
    let verbs = verbs_in(clause, &*VERBS);
    let ends_done = clause.trim_end_matches(['。', '！', '!', '.']).ends_with(['了', '啦']);
    let verb = verbs.iter().find(|verb| {
        let (before, after) = (&clause[..verb.start], &clause[verb.end..]);
        let is_last = verbs.last().is_some_and(|last| last.start == verb.start);
        let is_done = grammar.already.is_match(before)
            || grammar.finished.is_match(after)
            || carried.is_some()
            || ends_done && is_last;
        let is_noun = grammar.noun.is_match(before) && !grammar.finished.is_match(after);
        is_done && !is_noun && !after.starts_with(['的', '单', '單'])
    })?;
    let (before, after) = (&clause[..verb.start], &clause[verb.end..]);
    let takes_a_room = verb.deeds.contains(&Create);
    let is_taken = takes_a_room && before.contains('被') && !before.contains("成功");
    if is_taken
        || grammar.doubt.is_match(before)
        || grammar.retraction.is_match(after)
        || grammar.by_others.is_match(before)
    {
        return None;
    }
    let has_subject = !before.is_empty() && !before.starts_with(['已', '成']);
    let form = match carried {
        _ if grammar.own.is_match(before) => Phrasing::Own,
        Some(form) => form,
        None if takes_a_room && has_subject && !clause.contains("成功") => Phrasing::State,
        None => Phrasing::Event,
    };
    Some(claim(form, verb.deeds, &clause[verb.start..verb.end]))
}
