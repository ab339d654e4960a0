//! Rules on names and descriptions, which may be in English or Chinese.

use super::Severity::Warning;
use super::{Linted, Rule, is_plain_agent_skill, when};
use crate::skill::{Run, Skill};
use crate::support::text;

const EMPTY_VERBS: &str = "do|handle|process|manage|perform|execute|处理|执行|管理";
const VERBS: &str = "add|analyse|analyze|answer|append|apply|approve|archive|ask|assign|book|browse|build|buy|calculate|\
    call|cancel|change|check|classify|clean|clear|close|collect|compare|compile|compute|configure|convert|copy|count|\
    create|debug|decode|delete|deploy|describe|design|detect|disable|download|draft|draw|edit|enable|encode|estimate|\
    evaluate|explain|export|extract|fetch|filter|find|fix|format|generate|get|greet|import|insert|inspect|install|invite|\
    join|list|load|log|look|lookup|make|mark|measure|merge|migrate|monitor|move|notify|open|order|parse|pay|plan|play|\
    post|predict|prepare|print|publish|query|rank|read|recommend|record|refund|register|reject|remind|remove|rename|\
    render|reply|report|request|reserve|reset|resize|resolve|restart|restore|retrieve|review|run|save|scan|schedule|\
    search|send|set|share|show|sign|sort|split|start|stop|store|submit|suggest|summarise|summarize|sync|tag|test|toggle|\
    track|transfer|translate|trigger|update|upload|validate|verify|view|write|\
    accept|acknowledge|adjust|attach|audit|block|capture|charge|claim|clone|comment|commit|complete|compress|confirm|connect|\
    decline|decrypt|dispatch|drop|email|encrypt|exchange|flag|follow|forward|grant|hold|issue|launch|link|lock|\
    mute|pause|pin|place|pull|purge|push|put|quote|raise|refresh|release|renew|replace|resume|retry|return|revert|revoke|\
    select|sell|ship|snooze|subscribe|suspend|switch|take|tell|upgrade|upsert|void|wait|watch|withdraw";
const CHINESE_VERBS: &str = "查|获取|创建|发送|删除|取消|预订|更新|修改|搜索|生成|分析|计算|添加|设置|通知|提取|翻译|列出|读取|申请|提交|关闭|升级|转接|退|换|开具|预约|办理|下载|上传|导出|导入|审批";
const WHEN: &str = "use when|use this|use it|use for|use to|use if|use after|use before|used when|when the user|when a user|\
    when you|when asked|when someone|whenever|trigger|call when|call this|使用|用于|适用|时调用|当用户";
const WHEN_NOT: &str = "not for|not to|do not use|don't use|never use|not use|instead|not when|not intended|not suitable|\
    avoid|不要|不用于|不适用|不可用|请勿|而非|改用|不能用";
const SIDE_EFFECTS: &str = "side effect|read-only|read only|cannot be|can't be|irreversibl|permanent|undo|writes|stores|saves|\
    changes|modifies|sends|deletes|creates|charges|副作用|只读|不可撤|无法撤|不能撤|写入|会修改|会发送|会删除|会创建|保存";
const VAGUE: &str = "various|stuff|things|and so on|etc.|anything|miscellaneous|general purpose|general-purpose|各种|等等|相关操作|一些";
const BOASTFUL: &str = "powerful|the best|amazing|ultimate|world-class|state-of-the-art|cutting-edge|revolutionary|seamless|\
    always use|must use|强大|最好|最佳|最强|万能|顶级|无敌";

fn mentioned(skill: &Skill, phrases: &'static str) -> Option<String> {
    let description = text::squeeze(&skill.description).to_lowercase();
    phrases.split('|').find(|phrase| description.contains(phrase)).map(str::to_owned)
}

fn lacks(skill: &Skill, phrases: &'static str) -> Vec<String> {
    when(!skill.description.is_empty() && mentioned(skill, phrases).is_none())
}

fn name_words(skill: &Skill) -> Vec<String> {
    let name = skill.declared_name.as_ref().unwrap_or(&skill.name);
    heck::ToSnakeCase::to_snake_case(name.as_str()).split('_').map(str::to_owned).collect()
}

fn empty_verb(skill: &Skill) -> Option<String> {
    let first = name_words(skill).into_iter().next()?;
    EMPTY_VERBS
        .split('|')
        .find(|verb| first == *verb || !verb.is_ascii() && first.starts_with(verb))
        .map(str::to_owned)
}

/// Whether a word is a verb. No list has every verb, so we also look at its ending, and at whether
/// the description conjugates it.
fn is_verb(word: &str, skill: &Skill) -> bool {
    let is_listed = |word: &str| VERBS.split('|').any(|known| known == word);
    let opening = skill.description.split_whitespace().next().unwrap_or_default().to_lowercase();
    is_listed(word)
        || ["re", "un", "de", "pre"]
            .iter()
            .any(|prefix| word.strip_prefix(prefix).is_some_and(is_listed))
        || word.len() > 5
            && ["ate", "ify", "ize", "ise"].iter().any(|ending| word.ends_with(ending))
        || opening.strip_prefix(word).is_some_and(|ending| ending == "s" || ending == "es")
}

fn is_verb_object(Linted { skill, .. }: &Linted) -> bool {
    match name_words(skill).as_slice() {
        [first, ..] if first.contains(text::is_han) => {
            CHINESE_VERBS.split('|').any(|verb| first.starts_with(verb))
        }
        [verb, _, ..] => is_verb(verb, skill),
        _ => false,
    }
}

pub const RULES: &[Rule] = &[
    Rule {
        id: "name-verb-object",
        severity: Warning,
        message: ["the name is not a verb and its object", "名称不是“动词_宾语”形式"],
        fix: [
            "Name the action and what it acts on, as in create_meeting.",
            "写明动作和对象，例如 create_meeting。",
        ],
        check: |subject| {
            when(
                !is_plain_agent_skill(subject.skill)
                    && !is_verb_object(subject)
                    && empty_verb(subject.skill).is_none(),
            )
        },
    },
    Rule {
        id: "name-empty-verb",
        severity: Warning,
        message: ["the verb `{}` says nothing about the action", "动词“{}”没有说明具体动作"],
        fix: [
            "Use the real action: get, create, send, cancel.",
            "改用具体动作：get、create、send、cancel。",
        ],
        check: |subject| empty_verb(subject.skill).into_iter().collect(),
    },
    Rule {
        id: "description-missing",
        severity: super::Severity::Error,
        message: [
            "there is no description, so the model has only the name to go by",
            "缺少描述，模型只能凭名称选择",
        ],
        fix: [
            "Say what it does, when to use it and when not to.",
            "说明它做什么、何时使用、何时不用。",
        ],
        check: |subject| when(subject.skill.description.trim().is_empty()),
    },
    Rule {
        id: "description-when",
        severity: Warning,
        message: ["the description does not say when to use it", "描述没有说明何时使用"],
        fix: ["Add a sentence that starts \"Use when\".", "补充一句“当……时使用”。"],
        check: |Linted { skill, .. }| match skill.when_to_use {
            Some(_) => Vec::new(),
            None => lacks(skill, WHEN),
        },
    },
    Rule {
        id: "description-when-not",
        severity: Warning,
        message: ["the description does not say when not to use it", "描述没有说明何时不该使用"],
        fix: [
            "Add \"Not for …\", and name the skill to use instead.",
            "补充“不适用于……”，并指出应改用的技能。",
        ],
        check: |subject| lacks(subject.skill, WHEN_NOT),
    },
    Rule {
        id: "description-side-effects",
        severity: Warning,
        message: ["the description does not state the side effects", "描述没有说明副作用"],
        fix: [
            "Say what it changes, and whether that can be undone.",
            "说明它会改变什么，以及能否撤销。",
        ],
        check: |subject| {
            if subject.skill.is_write() { lacks(subject.skill, SIDE_EFFECTS) } else { Vec::new() }
        },
    },
    Rule {
        id: "description-vague",
        severity: Warning,
        message: ["the description is vague: \"{}\"", "描述含糊：“{}”"],
        fix: ["Name the inputs, the action and the result.", "写明输入、动作和结果。"],
        check: |Linted { skill, .. }| {
            let terse = (1..6).contains(&text::estimate_tokens(&skill.description));
            mentioned(skill, VAGUE)
                .or_else(|| terse.then(|| skill.description.clone()))
                .into_iter()
                .collect()
        },
    },
    Rule {
        id: "description-boastful",
        severity: Warning,
        message: [
            "the description boasts (\"{}\"), which draws calls that belong elsewhere",
            "描述含有夸大用语（“{}”），会抢走其他技能的调用",
        ],
        fix: ["State facts only.", "只陈述事实。"],
        check: |subject| mentioned(subject.skill, BOASTFUL).into_iter().collect(),
    },
    Rule {
        id: "description-long",
        severity: Warning,
        message: [
            "the description takes about {} tokens of every request",
            "描述在每次请求中约占 {} 个 token",
        ],
        fix: [
            "Move the steps into the body, which is sent only when the skill is used.",
            "把步骤移到正文，正文只在使用时发送。",
        ],
        check: |Linted { skill, .. }| {
            let (tokens, limit) = (
                text::estimate_tokens(&skill.description),
                if matches!(skill.run, Run::Instructions) { 256 } else { 160 },
            );
            (tokens > limit).then(|| tokens.to_string()).into_iter().collect()
        },
    },
];
