//! Finds the list of MCP servers in a host's settings, and what the rest of the file says about them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use super::entry::{HostDialect, ServerEntry, URL_KEYS};
use super::server::{Filter, Server, ServerList};
use super::syntax::{Document, KeyPath, below};
use super::unread::Unread;
use crate::skill::Sandbox;
use crate::support::{files, text};

/// Where each host keeps its list. A Claude Code plugin's is the whole file.
const PLACES: [(&[&str], HostDialect); 8] = [
    (&["mcpServers"], HostDialect::Other),
    (&["servers"], HostDialect::Other),
    (&["context_servers"], HostDialect::Other),
    (&["mcp_servers"], HostDialect::Codex),
    (&["mcp.servers"], HostDialect::Other),
    (&["mcp", "servers"], HostDialect::Opencode),
    (&["mcp"], HostDialect::Opencode),
    (&[], HostDialect::Other),
];
/// A host's folder of settings, which lies in the workspace.
const HOST_FOLDERS: [&str; 8] =
    [".vscode", ".cursor", ".gemini", ".zed", ".codex", ".claude", ".claude-plugin", ".opencode"];
/// Keys at the top that bear on which tools an agent has, or may call.
const UNREAD_AT_TOP: [&str; 9] = [
    "permission",
    "permissions",
    "sandbox",
    "profiles",
    "agent.profiles",
    "mcp.serverCommand",
    "mcp.timeout",
    "mcpServerCommand",
    "context_server_timeout",
];

fn is_entry(value: &Value) -> bool {
    URL_KEYS.iter().chain(&["command"]).any(|key| value.get(key).is_some())
}

fn at<'a>(root: &'a Value, steps: &[String]) -> &'a Value {
    steps.iter().fold(root, |value, step| &value[step])
}

/// `None` if the file is no list of servers.
pub fn read(document: &Document, path: &Path) -> Result<Option<ServerList>> {
    let root = &document.root;
    let mut list = ServerList::default();
    let mut workspace = workspace_of(path)?;
    let found = PLACES.iter().find_map(|(steps, host)| {
        let steps: KeyPath = steps.iter().map(|step| (*step).to_owned()).collect();
        let is_loose = steps.is_empty() || steps == ["mcp"];
        let holds_entries = |entries: &Map<_, _>| entries.values().any(is_entry);
        let place = at(root, &steps);
        let is_list = match is_loose {
            true => {
                place.as_object().is_some_and(holds_entries) && place["name"].as_str().is_none()
            }
            false => !place.is_null(),
        };
        is_list.then_some((steps, *host))
    });
    let project = project(root, &mut list.warnings);
    let host = match &found {
        Some((_, HostDialect::Other)) if is_geminis(root, path) => HostDialect::Gemini,
        // VS Code's own settings have the same place.
        Some((_, HostDialect::Opencode)) if path.ends_with("settings.json") => HostDialect::Other,
        Some((_, host)) => *host,
        None if project.is_some() || !list.warnings.is_empty() => HostDialect::Other,
        None => return Ok(None),
    };
    let mut places = Vec::from_iter(found.map(|(steps, _)| steps));
    let mut of_project = &Value::Null;
    if let Some(folder) = project {
        of_project = &root["projects"][folder];
        places.push(["projects", folder, "mcpServers"].map(str::to_owned).into());
        workspace =
            Some(PathBuf::from(folder)).filter(|folder| folder.is_dir()).unwrap_or(workspace);
    }

    let (variables, mut unread) = (variables(root, path, &workspace)?, Unread::default());
    for steps in places {
        let entries = match at(root, &steps) {
            Value::Object(entries) => entries,
            Value::Null => continue,
            Value::String(file) => bail!("its servers are in {file}: name that file"),
            _ => bail!(
                "line {}: `{}` must be an object of servers by name",
                document.line(&steps),
                steps.join(".")
            ),
        };
        for (name, written) in entries {
            let is_remark = !written.is_object() && !Unread::matters(name, written);
            list.servers.retain(|(earlier, _)| earlier != name);
            if is_remark || is_switched_off(name, root, of_project) {
                continue;
            }
            let mut read = || {
                let left = written.as_object().cloned().context("it must be an object")?;
                let mut entry = ServerEntry { left, host, doubts: Vec::new() };
                if entry.is_off()? {
                    return Ok(None);
                }
                let (call_timeout, start_timeout) = entry.timeouts()?;
                let server = Server {
                    transport: entry.transport()?,
                    filters: [entry.filters()?, filters_at_top(root)].concat(),
                    call_timeout,
                    start_timeout,
                    variables: variables.clone(),
                    workspace: workspace.clone(),
                    sandbox: Sandbox::Loose,
                };
                unread.add_others(&entry.left.into(), &["gallery"], name);
                list.warnings.extend(entry.doubts.iter().map(|doubt| format!("{doubt} ({name})")));
                anyhow::Ok(Some((name.clone(), server)))
            };
            let place =
                || format!("line {}: the server `{name}`", document.line(&below(&steps, name)));
            let server = read().with_context(place)?;
            list.servers.extend(server);
        }
    }
    unread.add_at_top(root, &UNREAD_AT_TOP);
    list.warnings.extend(unread.warnings());
    if list.servers.is_empty() && list.warnings.is_empty() {
        list.warnings.push("it names no server that is switched on".into());
    }
    Ok(Some(list))
}

fn is_geminis(root: &Value, path: &Path) -> bool {
    const ITS_KEYS: [&str; 4] = ["httpUrl", "includeTools", "excludeTools", "trust"];
    let mut entries = root["mcpServers"].as_object().into_iter().flat_map(Map::values);
    let own_part = path.iter().rev().take(2).any(|part| part.to_string_lossy().contains("gemini"));
    own_part || entries.any(|entry| ITS_KEYS.iter().any(|key| entry.get(key).is_some()))
}

/// Finds the project whose servers to use in Claude Code's file. That is the one that we are in, or
/// else the only one that has servers.
fn project<'a>(root: &'a Value, warnings: &mut Vec<String>) -> Option<&'a str> {
    let here = std::env::current_dir().unwrap_or_default();
    let has_servers = |project: &Value| {
        project["mcpServers"].as_object().is_some_and(|servers| !servers.is_empty())
    };
    let projects = root["projects"].as_object()?;
    let serving: Vec<_> = projects
        .keys()
        .filter(|folder| has_servers(&projects[*folder]))
        .map(String::as_str)
        .collect();
    let ours =
        projects.keys().filter(|folder| here.starts_with(folder)).max_by_key(|folder| folder.len());
    let chosen =
        ours.map(String::as_str).or(serving.first().copied().filter(|_| serving.len() == 1));
    if !serving.is_empty() && chosen.is_none_or(|chosen| !serving.contains(&chosen)) {
        warnings.push(format!(
            "the servers under `projects` are for other folders ({}): run Skilldeck in the one that you mean",
            text::clip(&serving.join(", "), 300)
        ));
    }
    chosen
}

fn is_switched_off(name: &str, root: &Value, project: &Value) -> bool {
    let has = |names: &Value| names.as_array().map(|names| names.iter().any(|other| other == name));
    let barred =
        [&root["mcp"]["excluded"], &root["excludeMCPServers"], &project["disabledMcpServers"]];
    barred.into_iter().any(|names| has(names) == Some(true))
        || [&root["mcp"]["allowed"], &root["allowMCPServers"]]
            .into_iter()
            .any(|names| has(names) == Some(false))
}

/// opencode's `tools`, and Gemini CLI's lists of tools to leave out.
fn filters_at_top(root: &Value) -> Vec<Filter> {
    let switches =
        root["tools"].as_object().into_iter().flatten().filter_map(|(pattern, switch)| {
            Some(Filter {
                key: "tools".into(),
                pattern: pattern.clone(),
                offers: switch.as_bool()?,
            })
        });
    let lists =
        [("excludeTools", &root["excludeTools"]), ("tools.exclude", &root["tools"]["exclude"])];
    let excluded = lists.into_iter().flat_map(|(key, names)| {
        let filter =
            move |name| Filter { key: key.into(), pattern: text::plain(name), offers: false };
        names.as_array().into_iter().flatten().map(filter)
    });
    switches.chain(excluded).collect()
}

/// The folder that the file's settings are for. Those in the home folder are for wherever we are.
fn workspace_of(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let folder = files::folder_of(&path);
    let is_hosts = HOST_FOLDERS.iter().any(|name| folder.ends_with(name));
    let workspace = if is_hosts { files::folder_of(folder) } else { folder };
    match std::env::home_dir().is_some_and(|home| home == workspace) {
        true => Ok(std::env::current_dir()?),
        false => Ok(workspace.to_owned()),
    }
}

fn variables(root: &Value, path: &Path, workspace: &Path) -> Result<BTreeMap<String, String>> {
    let (here, file) = (std::env::current_dir()?, std::path::absolute(path)?);
    let home = std::env::home_dir().unwrap_or_default();
    let known: [(&[&str], &Path); 7] = [
        (&["workspaceFolder", "workspaceRoot", "CLAUDE_PLUGIN_ROOT"], workspace),
        (&["workspaceFolderBasename"], Path::new(workspace.file_name().unwrap_or_default())),
        (&["extensionPath"], files::folder_of(&file)),
        (&["CLAUDE_PROJECT_DIR", "workspacePath", "cwd", "PWD"], &here),
        (&["userHome"], &home),
        (&["pathSeparator", "/"], Path::new(std::path::MAIN_SEPARATOR_STR)),
        (&["$"], Path::new("$")),
    ];
    let known = known.into_iter().flat_map(|(names, value)| {
        names.iter().map(move |name| ((*name).to_owned(), value.display().to_string()))
    });
    let inputs =
        [&root["inputs"], &root["mcp"]["inputs"]].into_iter().filter_map(Value::as_array).flatten();
    let defaults = inputs.filter_map(|input| {
        Some((format!("input:{}", input["id"].as_str()?), input["default"].as_str()?.to_owned()))
    });
    Ok(known.chain(defaults).collect())
}
