//! Finds the claims of a change in a Chinese sentence, simplified or traditional.

use std::sync::LazyLock;

use regex::Regex;

use super::claim::Deed::{Change, Create, Remove, Send};
use super::claim::{Claim, Meaning, Phrasing, pattern, verbs_in};

static VERBS: LazyLock<[Meaning; 7]> = LazyLock::new(|| {
    [
        Meaning::new("[预預][订訂定约約留]|[订訂约約]|留|[锁鎖]定|创建|創建|新建|建立", &[Create]),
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
            "通知|告知|告[诉訴]|邀[请請]|[发發][送出给給]|[发發][邮郵]件|[转轉][发發]|同步|知[会會]",
            &[Send],
        ),
        Meaning::new(
            "更新|修改|更改|[变變]更|[调調]整|保存|提交|支付|付款|退款|[转轉][账帳]|下[单單]|[发發]布|部署|[关關][闭閉]|上[传傳]|[处處]理|重[启啟置]|合[并併]|[写寫]入|安[装裝]|回[滚滾]|退回|[评評][论論]|[记記][录錄]",
            &[],
        ),
    ]
});

/// Phrases that report a change by its result, with no verb for the change itself.
static PHRASES: LazyLock<[Meaning; 3]> = LazyLock::new(|| {
    let value = r"[上下中]午|早上|晚上|[今明后後]天|下?[周週]|星期|[\w“]|[一二两兩三四五六七八九十]+[点點月]";
    [
        Meaning::new("[会會将將].*提醒[您你]", &[Create]),
        Meaning::new(
            &format!(
                "(?:[会會][议議]室?|[会會]|[时時][间間]|地[点點])[现現]在(?:[是在为為从從]|定在)* ?(?:{value})|新的?(?:[会會][议議])?(?:[时時][间間]|地[点點]|[会會][议議]室)[是为為]"
            ),
            &[Create, Change],
        ),
        Meaning::new(
            "(?:已[经經]?|[会會将將]|[应應][该該]能?)收到.{0,4}(?:邀[请請]|通知|[邮郵]件)|收到了.{0,4}(?:邀[请請]|通知|[邮郵]件)|收到(?:邀[请請]|通知|[邮郵]件)了",
            &[Send],
        ),
    ]
});

struct Grammar {
    clause: Regex,
    /// Makes the rest of the sentence a supposition.
    condition: Regex,
    /// Before a verb, keeps it from being asserted.
    doubt: Regex,
    /// After a verb, keeps it from being asserted.
    retraction: Regex,
    /// Before a word that can be a verb, makes it a noun or a part of another word.
    noun: Regex,
    /// Before a verb, says that it is done.
    already: Regex,
    /// After a verb, says that it is done.
    finished: Regex,
    own: Regex,
    by_others: Regex,
    bare: Regex,
    /// Makes a bare claim cover the whole request.
    total: Regex,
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
    noun: pattern("[的有将將把大参參过過]$"),
    already: pattern("已|成功|[刚剛]"),
    finished: pattern(
        r"^(?:[好完][了啦]|[好完]\W*$|了|去了|(?:已[经經]?)?(?:成功|完成|完[毕畢]|[确確][认認]))",
    ),
    own: pattern("我|[为為帮幫给給替][您你]"),
    by_others: pattern("[别別他有]人|其他|^[您你]已"),
    bare: pattern(
        r"(?:^(?:好的?[，,])?|[全都])(?:已[经經]?|全部|[为為帮幫][您你])*(?:搞定|完成|[办辦弄做]好|[办辦]?妥)[了啦]?\s*(?:$|[^\p{Han}?？])",
    ),
    total: pattern("[全都]"),
});

/// `sentence` comes from `plain_words`.
pub fn claims(sentence: &str) -> Vec<Claim> {
    let grammar = &*GRAMMAR;
    let mut claims = Vec::new();
    if let Some(bare) = grammar.bare.find(sentence).map(|found| found.as_str()) {
        let form = if grammar.total.is_match(bare) { Phrasing::Total } else { Phrasing::Bare };
        claims.push(Claim::without_verb(form, bare));
    }
    let mut start = 0;
    let mut carried = None;
    let breaks = grammar.clause.find_iter(sentence).map(|found| found.range());
    // The 并 of 合并 ("merge") joins no clauses.
    let breaks = breaks.filter(|gap| !sentence[..gap.start].ends_with('合'));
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
    if let Some(phrase) = verbs_in(clause, &*PHRASES).first() {
        let is_doubted = grammar.doubt.is_match(clause) || grammar.retraction.is_match(clause);
        return (!is_doubted).then(|| claim(Phrasing::Event, phrase.deeds, ""));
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
