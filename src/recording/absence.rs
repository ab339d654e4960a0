//! Why a request has no entry for a skill, as far as the request and the skill's files tell.

use std::path::Path;

use super::binding::{LocalSkill, Namespace, Slots, server_of_namespace, typed_readings};
use super::hosts::{Host, RULES};
use super::offer::OfferedAs;
use crate::skill::{Source, Withheld};
use crate::support::text;

pub const DEFERRED: &str = "The model sees only its name until it searches for it, so work on the name and on the words that a search would use.";
const NO_EDIT_HELPS: &str = "No edit of its description can help.";
const ASK_THE_AGENT: &str = "Record the agent with `watch` to see what it sends.";

pub enum Absence {
    Deferred(String),
    /// The recording cannot tell whether it was offered.
    Unknown(String),
    LeftOut(String),
}

/// `listed` are the local skills that do have an entry.
pub fn of_local(local: &LocalSkill, listed: &[&LocalSkill], slots: &Slots) -> Absence {
    let is_own = |server: &str| !local.is_listable() && local.is_served_by(server);
    if let Some(deferred) = in_deferred_namespace(slots, is_own) {
        return deferred;
    }
    let names: Vec<_> = local.names().collect();
    let doubt = match local.is_listable() {
        true => doubt_about_skill(&names, local.skill.own_description(), slots),
        false => doubt_about_tool(&names, slots),
    };
    if let Some(doubt) = doubt {
        return Absence::Unknown(doubt);
    }
    let mut causes = match slots.host {
        Some(host) if local.is_listable() => causes_in_files(local, listed, host),
        _ => Vec::new(),
    };
    if causes.is_empty() {
        causes.push(format!("{} {NO_EDIT_HELPS}", likely_cause(local, slots)));
    }
    let is_anothers =
        |owner: &Namespace| matches!(owner, Namespace::Plugin(_) | Namespace::Server(_));
    for at in slots.namesakes(names.into_iter()) {
        let slot = &slots.all[at];
        if slot.readings.iter().any(|reading| is_anothers(&reading.owner)) {
            causes.push(format!("`{}` belongs to another plugin or server.", slot.name));
        }
    }
    Absence::LeftOut(causes.join(" "))
}

/// For a skill that is among `earlier`, the entries that a compaction dropped.
pub fn by_compaction(earlier: &Slots) -> Absence {
    Absence::LeftOut(earlier.host.and_then(|host| host.lost.clone()).unwrap_or_default())
}

/// For a skill whose entry went to `holder`.
pub fn of_namesake(local: &LocalSkill, holder: &LocalSkill, slots: &Slots) -> Absence {
    let (other, remedy) = (holder.skill.path.display(), "Rename or remove one of the two.");
    let description = local.skill.own_description();
    let is_shown_too = description != holder.skill.own_description()
        && slots.texts.iter().any(|passage| passage.contains(description));
    if is_shown_too || slots.host.is_some_and(|host| host.lists_namesakes) {
        return Absence::Unknown(format!(
            "It has the same name as {other}, and Skilldeck follows only one entry of a name. {remedy}"
        ));
    }
    Absence::LeftOut(format!("The one entry of that name is for {other}. {remedy}"))
}

/// For a name that a user typed, which may be a skill's or a tool's.
pub fn of_name(name: &str, slots: &Slots) -> Absence {
    let readings = typed_readings(name);
    let is_own = |server: &str| {
        let is_it = |owner: &Namespace| matches!(owner, Namespace::Server(s) | Namespace::Prefix(s) if s == server);
        readings.iter().any(|reading| is_it(&reading.owner))
    };
    if let Some(deferred) = in_deferred_namespace(slots, is_own) {
        return deferred;
    }
    // Skills are named with hyphens, and tools nearly always with underscores.
    let names_a_server = name.starts_with("mcp__");
    let may_be_tool = name.contains('_') || (slots.host.is_none() && !name.contains(['-', ':']));
    let mut doubt = doubt_about_skill(&[name], "", slots).filter(|_| !names_a_server);
    if may_be_tool {
        let servers = slots.deferred_namespaces.iter().filter(|name| name.starts_with("mcp__"));
        let servers = Vec::from_iter(servers.map(String::as_str)).join(", ");
        if !names_a_server && !servers.is_empty() {
            return Absence::Unknown(format!(
                "It may be a deferred tool of {servers}, whose tools the request does not name. Give its server with --skills."
            ));
        }
        doubt = doubt_about_tool(&[name], slots).or(doubt);
    }
    if let Some(doubt) = doubt {
        return Absence::Unknown(doubt);
    }
    let nearest = text::nearest(name, slots.all.iter().map(|slot| slot.name.as_str()));
    let hint = nearest.map(|nearest| format!("; the nearest is `{nearest}`")).unwrap_or_default();
    Absence::LeftOut(format!("The request has no skill or tool of that name{hint}."))
}

fn in_deferred_namespace(slots: &Slots, is_own: impl Fn(&str) -> bool) -> Option<Absence> {
    let is_its = |name: &&String| server_of_namespace(name).is_some_and(|server| is_own(&server));
    let namespace = slots.deferred_namespaces.iter().find(is_its)?;
    Some(Absence::Deferred(format!(
        "The model sees only its server's name, {namespace}, until it searches. Work on that name and on the words that a search would use."
    )))
}

fn has_tools(slots: &Slots) -> bool {
    slots.all.iter().any(|slot| slot.offered.is_some_and(|item| item.kind == OfferedAs::Tool))
}

fn is_mentioned(names: &[&str], passage: &str) -> bool {
    let continues = |c: char| c.is_alphanumeric() || c == '-';
    names.iter().any(|name| {
        passage.match_indices(name).any(|(at, _)| {
            !passage[..at].ends_with(continues)
                && !passage[at + name.len()..].starts_with(continues)
        })
    })
}

fn doubt_about_skill(names: &[&str], description: &str, slots: &Slots) -> Option<String> {
    let mut mentions = slots.texts.iter().filter(|passage| is_mentioned(names, passage));
    if slots.host.is_some() {
        let opening: String = text::squeeze(description).chars().take(60).collect();
        let mut shown = slots.all.iter().filter_map(|slot| slot.offered?.description.as_ref());
        let is_described = !opening.is_empty()
            && mentions.any(|passage| passage.contains(&opening))
            && !shown.any(|anothers| anothers.contains(&opening));
        return is_described.then(|| {
            "The request has its name and description, but not in a form that Skilldeck recognises.".into()
        });
    }
    if mentions.next().is_some() {
        return Some(
            "The request mentions it, but Skilldeck recognises no list of skills there.".into(),
        );
    }
    (slots.is_continuation || !has_tools(slots)).then(|| {
        format!("This recording keeps no list of skills, so it cannot tell what was offered. {ASK_THE_AGENT}")
    })
}

fn doubt_about_tool(names: &[&str], slots: &Slots) -> Option<String> {
    if !has_tools(slots) {
        return Some(format!(
            "This recording keeps no tools, so it cannot tell what was offered. {ASK_THE_AGENT}"
        ));
    }
    let names_the_deferred = !slots.deferred_namespaces.is_empty()
        || slots.all.iter().any(|slot| slot.offered.is_none());
    let search = slots.all.iter().find(|slot| RULES.deferral.search_tools.contains(&slot.name));
    if let Some(search) = search.filter(|_| !names_the_deferred) {
        return Some(format!(
            "It may be deferred: the request offers {}, and does not say what that can find.",
            search.name
        ));
    }
    // Codex describes the tools that its scripts can call in the description of one tool.
    let is_nested = |passage: &String| {
        passage.lines().any(|line| line.starts_with("### `") && is_mentioned(names, line))
    };
    slots.texts.iter().any(is_nested).then(|| {
        "The request describes it inside another tool, where Skilldeck cannot follow it.".into()
    })
}

/// What the skill's own files and place say about why this host leaves it out.
fn causes_in_files(local: &LocalSkill, listed: &[&LocalSkill], host: &Host) -> Vec<String> {
    let (skill, agent) = (local.skill, &host.name);
    let mut causes = Vec::new();
    if let Some(Withheld::UserOnly(key)) = &skill.withheld
        && host.hides_by.as_deref().is_none_or(|honoured| honoured == *key)
    {
        causes.push(format!(
            "Its `{key}` setting lets only a person start it. Remove that if the model should pick it."
        ));
    }
    if host.waits_for_paths
        && let Source::Manifest { keys, .. } = &skill.source
        && keys.iter().any(|key| key == "paths")
    {
        causes.push(format!(
            "It has `paths`, so {agent} lists it only once a matching file has been read or edited. Remove `paths` to have it always listed."
        ));
    }
    if host.goes_by_folder
        && let Some(category) = category_of(local, listed)
    {
        causes.push(format!(
            "It is nested in the category folder `{}`, and {agent} looks only one level down. Move its folder up.",
            category.display()
        ));
    }
    if let (Some(own), Some(read)) =
        (local.hosts_folder().and_then(Path::file_name), host.folders.first())
        && !host.folders.iter().any(|name| local.lies_under(name))
    {
        causes.push(format!(
            "It is in {}/skills, which {agent} does not read. Move or link it into {read}/skills.",
            own.display()
        ));
    }
    if host.needs_name && skill.declared_name.is_none() {
        causes.push("It has no `name`, without which opencode skips it. Add one.".into());
    }
    if !host.folders.is_empty() && !skill.path.ends_with("SKILL.md") {
        causes.push(format!("{agent} may miss its file unless it is named SKILL.md, in capitals."));
    }
    causes
}

/// The folders between a skill's own and the one that holds the skills, if there are any.
fn category_of<'a>(local: &'a LocalSkill, listed: &[&LocalSkill]) -> Option<&'a Path> {
    let parent = local.folders.first()?.parent()?;
    let holds_listed = |folder: &Path| {
        listed.iter().flat_map(|other| &other.folders).any(|own| own.parent() == Some(folder))
    };
    // A few levels up, a folder named `skills` is more likely a repository than an agent's.
    let root = parent.ancestors().take(4).find(|up| up.ends_with("skills") || holds_listed(up))?;
    parent.strip_prefix(root).ok().filter(|between| !between.as_os_str().is_empty())
}

fn likely_cause(local: &LocalSkill, slots: &Slots) -> String {
    if let Some(server) = local.server() {
        let is_own = |owner: &Namespace| matches!(owner, Namespace::Server(s) | Namespace::Prefix(s) if local.is_served_by(s));
        return match &local.skill.withheld {
            Some(Withheld::ShutOut(key)) => {
                format!("Its server's entry excludes it with `{key}`.")
            }
            _ if slots.owners().any(is_own) => format!(
                "The request has other tools of the server `{server}`. Check that the agent runs this version of it, and does not deny the tool."
            ),
            _ => format!(
                "The request has no tool of the server `{server}`. Check that the agent has it under that name, and that it had connected."
            ),
        };
    }
    if !local.is_listable() {
        return "It is neither offered nor deferred. Check that the agent loads it, and that its server had connected.".into();
    }
    let Some(host) = slots.host else {
        return "No list of skills was recognised, and the request does not name it. Check that the agent reads its folder.".into();
    };
    match local.plugins.first() {
        Some(plugin) if host.has_plugins && !slots.owners().any(|owner| *owner == Namespace::Plugin(plugin.clone())) => {
            format!("The list has no skill of the plugin `{plugin}`. Check that it is installed and enabled.")
        }
        Some(plugin) if host.has_plugins => format!(
            "The list has other skills of the plugin `{plugin}`. Check that the installed version has this one."
        ),
        _ => "Check that the agent reads its folder, that the skill was there when the session began, and that no setting switches it off.".into(),
    }
}
