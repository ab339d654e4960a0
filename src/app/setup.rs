//! Flags, environment and settings, resolved into one description of what to run with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::flags::Flags;
use super::provider;
use super::remembered::ServedModel;
use super::settings::{FILE_NAME, Profile, Settings, SettingsFile};
use crate::agent::SystemPrompt;
use crate::executor::mcp::Logins;
use crate::host::Snapshot;
use crate::model::Endpoint;
use crate::router::{DEFAULT_MODEL, EmbeddingSource, Offer};
use crate::skill::choices::ChoicesFile;
use crate::skill::{Confinement, Sandbox};
use crate::skill::{Home, Library, Skill, bundled, discover};
use crate::support::clock::Clock;
use crate::support::{files, text};
use crate::wire::Protocol;

#[derive(Clone)]
pub struct SkillSource {
    pub path: PathBuf,
    pub home: Home,
}

#[derive(Clone)]
pub struct Setup {
    flags: Flags,
    /// Whether the skills in `flags` came from an audit finding, and not from the user.
    has_borrowed_skills: bool,
    /// The settings, with the flags applied over them.
    pub settings: Settings,
    pub settings_files: Vec<PathBuf>,
    pub sources: Vec<SkillSource>,
    /// The system prompt that came with the skills. The setting wins over it.
    pub skills_prompt: Option<String>,
    pub profile: Option<(String, Profile)>,
    pub endpoint: Endpoint,
    pub clock: Clock,
    pub data_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub config_dir: PathBuf,
    pub working_dir: PathBuf,
    pub choices: ChoicesFile,
    pub logins: Logins,
    pub approve_sensitive: bool,
}

impl Setup {
    /// Combines the flags with the settings files. It calls `trust` if the current folder's file
    /// has settings that need the user's trust.
    pub fn resolve(flags: &Flags, trust: impl FnOnce(&SettingsFile) -> bool) -> Result<Self> {
        let platform = directories::ProjectDirs::from("", "", "skilldeck")
            .context("there is no home folder: set HOME")?;
        let data_dir =
            std::path::absolute(flags.data_dir.as_deref().unwrap_or(platform.data_dir()))?;
        let choices = ChoicesFile::new(&data_dir);
        let (files, untrusted_skills) =
            read_settings(flags, platform.config_dir(), &choices, trust)?;
        let mut settings = Settings::merged(&files)?;

        let profile = flags.profile.clone().or(settings.profile.clone()).map(|name| match settings
            .profiles
            .get(&name)
        {
            Some(profile) => Ok((name, profile.clone())),
            None => match text::nearest(&name, settings.profiles.keys().map(String::as_str)) {
                Some(nearest) => bail!("there is no profile `{name}`; the nearest is `{nearest}`"),
                None => bail!("there is no profile `{name}`: add [profiles.{name}] to {FILE_NAME}"),
            },
        });
        let profile = profile.transpose()?;
        let of_profile = profile.as_ref().map(|(_, profile)| profile.clone()).unwrap_or_default();
        settings.model = flags.model.last().cloned().or(of_profile.model).or(settings.model);
        if let Some(setting) = of_profile.system_prompt.or(settings.system_prompt.take()) {
            settings.system_prompt = Some(SystemPrompt::template(&setting)?.to_owned());
        }
        settings.recall = flags.recall.unwrap_or(settings.recall);
        settings.sandbox |= flags.sandbox;
        settings.offer = flags.offer.or(settings.offer);
        settings.top_k = flags.top_k.or(settings.top_k);
        settings.embedding_model = flags.embedding_model.clone().or(settings.embedding_model);
        settings.timezone = flags.timezone.clone().or(settings.timezone);
        settings.theme = flags.theme.clone().or(settings.theme);
        if !flags.tags.is_empty() {
            settings.tags.clone_from(&flags.tags);
        }
        if let Some(office) = settings.office.as_ref().filter(|office| !office.exists()) {
            bail!("the office file {} does not exist", office.display());
        }
        // Reading the mail credentials now marks them as secrets, which keeps them from every child
        // process.
        settings.smtp.as_ref().map(crate::meeting::Smtp::credentials);

        let sources = sources(flags, &settings, untrusted_skills, &data_dir)?;
        Ok(Self {
            skills_prompt: skills_prompt(&sources)?,
            sources,
            endpoint: provider::endpoint(flags, &settings)?,
            flags: flags.clone(),
            has_borrowed_skills: false,
            clock: Clock::new(flags.now.as_deref(), settings.timezone.as_deref())?,
            settings_files: files.into_iter().map(|file| file.path).collect(),
            cache_dir: platform.cache_dir().to_owned(),
            config_dir: platform.config_dir().to_owned(),
            working_dir: std::env::current_dir().context("the current folder is gone")?,
            approve_sensitive: flags.yes,
            logins: Logins::new(&data_dir),
            settings,
            profile,
            data_dir,
            choices,
        })
    }

    /// The server as it would be with `--protocol`.
    pub fn endpoint_for(&self, protocol: Protocol) -> Result<Endpoint> {
        provider::endpoint(
            &Flags { protocol: Some(protocol), ..self.flags.clone() },
            &self.settings,
        )
    }

    /// A preset's server or an address, without what the settings meant for another server.
    pub fn endpoint_of(&self, server: &str, protocol: Option<Protocol>) -> Result<Endpoint> {
        let mut flags = Flags { protocol, ..Flags::default() };
        let mut settings = self.settings.clone();
        settings.headers.clear();
        settings.body.clear();
        if !server.contains(':') {
            flags.provider = Some(server.to_owned());
            return provider::endpoint(&flags, &settings);
        }
        flags.base_url = Some(server.to_owned());
        (settings.provider, settings.protocol) = (None, None);
        settings.api_key_env = Some(ServedModel::KEY_VARIABLE.into());
        let endpoint = provider::endpoint(&flags, &settings)?;
        // The workbench remembers this address in a file, where no secret belongs.
        if endpoint.base_url.password().is_some() || endpoint.base_url.query().is_some() {
            bail!("pass an address with a password or a query as --base-url");
        }
        Ok(endpoint)
    }

    pub fn names_a_model(&self) -> bool {
        let (Self { flags, settings, .. }, is_given) = (self, Option::<String>::is_some);
        [&settings.model, &settings.provider, &settings.base_url, &flags.provider, &flags.base_url]
            .into_iter()
            .any(is_given)
    }

    /// Uses this server, unless the flags, the environment or the settings name one.
    pub fn default_to_server(&mut self, base_url: &str) -> Result<()> {
        if self.settings.provider.is_none() && self.settings.base_url.is_none() {
            self.settings.base_url = Some(base_url.to_owned());
            self.endpoint = provider::endpoint(&self.flags, &self.settings)?;
        }
        Ok(())
    }

    /// Returns a copy with a throw-away data folder and no way to send mail.
    pub fn sandboxed(&self, data_dir: &Path) -> Self {
        let settings = Settings {
            smtp: None,
            blend_usage: false,
            cache_routes: false,
            ..self.settings.clone()
        };
        Self { settings, data_dir: data_dir.to_owned(), approve_sensitive: false, ..self.clone() }
    }

    /// Refuses flags and settings that name a skill or tag that the library does not have.
    pub(super) fn check_names(&self, library: &Library) -> Result<()> {
        let mut in_profile = self.profile.iter().flat_map(|(_, profile)| &profile.skills);
        if let Some(missing) = in_profile.find(|name| library.get(name).is_none()) {
            bail!("in the profile, {}", library.explain_missing(missing));
        }
        if self.settings.offer == Some(Offer::Catalog) && library.get(Offer::ACTIVATE).is_some() {
            bail!(
                "a skill is named `{}`, as the catalog's own tool is: rename it",
                Offer::ACTIVATE
            );
        }
        let skills = &library.skills;
        if let Some(tag) =
            self.settings.tags.iter().find(|tag| !skills.iter().any(|skill| skill.has_label(tag)))
        {
            let labels = skills.iter().flat_map(|skill| skill.tags.iter().chain([&skill.domain]));
            let nearest = text::nearest(tag, labels.map(String::as_str)).unwrap_or_default();
            bail!("no skill has the tag `{tag}`; the nearest is `{nearest}`");
        }
        if self.settings.overrides.is_empty() {
            return Ok(());
        }
        let known: Vec<_> = skills
            .iter()
            .flat_map(|skill| override_keys(skill).into_iter().chain([skill.domain.clone()]))
            .collect();
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        // One settings file serves many libraries, so an unknown name is an error only if it looks
        // like a typo.
        for key in self.settings.overrides.keys() {
            if let Some(meant) = text::slip_for(key, &known) {
                bail!("`overrides` names `{key}`, which is no skill; the nearest is `{meant}`");
            }
        }
        Ok(())
    }

    /// Returns the sandbox that the settings give a server. A server is one program, so an override
    /// for any of its tools applies to all of it.
    pub(super) fn sandbox_of_server(&self, name: &str) -> Sandbox {
        let is_its = |key: &&String| {
            key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let mut overrides = self.settings.overrides.iter().filter(|(key, _)| is_its(key));
        let users = overrides.find_map(|(_, change)| change.sandbox.clone());
        Confinement { users, by_default: self.settings.sandbox, ..Confinement::default() }.stated()
    }

    /// The flags that give another command these skills.
    pub fn skills_flags(&self) -> String {
        let flag = |source: &SkillSource| match source.home {
            Home::Bundled(_) => " --skills builtin".to_owned(),
            _ => format!(" --skills {}", text::quoted(&source.path.to_string_lossy())),
        };
        let names_builtin = self.flags.skills.iter().any(|path| path == Path::new("builtin"));
        match names_builtin || self.sources.iter().any(|source| source.home == Home::Named) {
            true => self.sources.iter().map(flag).collect(),
            false => String::new(),
        }
    }

    pub fn repeated_flags(&self) -> String {
        self.flags.for_a_later_command()
    }

    /// The model that `--local` started.
    pub fn local_model(&self) -> Option<&str> {
        self.flags.local.as_deref()
    }

    /// Whether the model was named by `--model` or `--local`, and not by the settings.
    pub fn has_model_flag(&self) -> bool {
        !self.flags.model.is_empty()
    }

    /// The flag that gives another command this data folder.
    pub fn data_flag(&self) -> String {
        match &self.flags.data_dir {
            Some(folder) => format!(" --data-dir {}", text::quoted(&folder.to_string_lossy())),
            None => String::new(),
        }
    }

    /// Whether the user named skills with `--skills`. Only those are compared with a recording.
    pub fn names_skills(&self) -> bool {
        !self.flags.skills.is_empty()
    }

    /// Whether neither a flag nor a setting names skills, so that `./skills` replaces the bundled ones.
    pub fn has_default_skills(&self) -> bool {
        self.flags.skills.is_empty() && self.settings.skills.is_empty()
    }

    /// What the user gave to `--skills`.
    pub fn skills_of_flags(&self) -> Vec<PathBuf> {
        if self.has_borrowed_skills { Vec::new() } else { self.flags.skills.clone() }
    }

    /// Returns a copy that loads these skills, or `None` if they are loaded already or the user
    /// chose others.
    pub fn borrowing_skills(&self, folders: &[PathBuf]) -> Result<Option<Self>> {
        if folders.is_empty() || self.flags.skills == folders || !self.skills_of_flags().is_empty()
        {
            return Ok(None);
        }
        let flags = Flags { skills: folders.to_vec(), ..self.flags.clone() };
        let sources = sources(&flags, &self.settings, true, &self.data_dir)?;
        // The user did not name these folders, so their programs still need trust.
        let found = |source: SkillSource| {
            let whole = source.path.canonicalize().unwrap_or_else(|_| source.path.clone());
            SkillSource { home: Home::Found(whole), ..source }
        };
        let sources = sources.into_iter().map(found).collect();
        let (skills_prompt, profile) = (None, None);
        Ok(Some(Self {
            flags,
            sources,
            skills_prompt,
            profile,
            has_borrowed_skills: true,
            ..self.clone()
        }))
    }

    /// The request that the agent named on the command line would send.
    pub fn agent(&self) -> Option<&Arc<Snapshot>> {
        self.flags.agent.as_ref()
    }

    /// The agent that answers experiments in place of a model's server.
    pub fn via(&self) -> Option<&Arc<Snapshot>> {
        self.agent().filter(|_| self.flags.agent_answers)
    }

    /// Whether this server may be started. From an agent's own file, we start only the servers that
    /// the agent does.
    pub(super) fn may_start(&self, file: &Path, server: &String) -> bool {
        let agents = self.flags.agents_servers.iter().flatten().find(|known| known.path == file);
        agents.is_none_or(|file| file.names.contains(server))
    }

    /// The first loaded folder of the user's own skills, where a new one goes.
    pub fn own_folder(&self) -> Option<&Path> {
        let mut own = self.sources.iter().filter(|source| !matches!(source.home, Home::Bundled(_)));
        own.find(|source| source.path.is_dir()).map(|source| source.path.as_path())
    }

    /// Whether `./skills` has taken the bundled skills' place, though nobody chose that.
    pub fn has_replaced_bundled_skills(&self) -> bool {
        self.has_default_skills() && self.own_folder().is_some()
    }

    pub fn office_file(&self) -> PathBuf {
        self.settings.office.clone().unwrap_or_else(|| self.data_dir.join("office.toml"))
    }

    /// Returns the file that the workbench saves new cases to.
    pub fn cases_file(&self) -> PathBuf {
        self.cases_files().into_iter().next().unwrap_or_default()
    }

    /// Where another agent's cases go when the user has named no skills to keep them beside.
    pub fn agents_cases_file(&self) -> PathBuf {
        self.settings.cases.clone().unwrap_or("cases.jsonl".into())
    }

    /// The regression sets that an edit is checked on: by default, the one beside each library.
    pub fn cases_files(&self) -> Vec<PathBuf> {
        if let Some(named) = &self.settings.cases {
            return vec![named.clone()];
        }
        let beside = |source: &SkillSource| {
            if !source.path.is_file() {
                return source.path.join("cases.jsonl");
            }
            let (own, shared) = (
                source.path.with_extension("cases.jsonl"),
                source.path.with_file_name("cases.jsonl"),
            );
            if shared.exists() && !own.exists() { shared } else { own }
        };
        let mut files = Vec::new();
        for file in self.sources.iter().map(beside) {
            if !files.contains(&file) {
                files.push(file);
            }
        }
        files
    }

    pub fn embedding_source(&self) -> Result<EmbeddingSource> {
        let name = self.settings.embedding_model.as_deref().unwrap_or(DEFAULT_MODEL);
        Ok(match &self.settings.embedding_url {
            Some(url) => {
                let mut endpoint = Endpoint::new(
                    url,
                    self.settings
                        .embedding_api_key_env
                        .as_deref()
                        .unwrap_or("SKILLDECK_EMBEDDING_API_KEY"),
                )?;
                // The chat model's key goes to the chat model's server, and nowhere else.
                if endpoint.api_key.is_none()
                    && endpoint.base_url.origin() == self.endpoint.base_url.origin()
                {
                    (endpoint.api_key, endpoint.headers) =
                        (self.endpoint.api_key.clone(), self.endpoint.headers.clone());
                }
                EmbeddingSource::Endpoint { endpoint: Box::new(endpoint), model: name.to_owned() }
            }
            None if Path::new(name).is_dir()
                || Path::new(name).is_absolute()
                || name.starts_with('.') =>
            {
                EmbeddingSource::Folder(name.into())
            }
            None if name.contains('/') => EmbeddingSource::Hub(name.to_owned()),
            None => EmbeddingSource::Hub(format!("sentence-transformers/{name}")),
        })
    }
}

/// Returns the keys of `overrides` that apply to a skill, with the weakest first.
pub(super) fn override_keys(Skill { domain, name, .. }: &Skill) -> [String; 3] {
    [format!("{domain}.*"), name.clone(), format!("{domain}.{name}")]
}

/// Returns the settings files in rising priority, and whether the `skills` setting comes from an
/// untrusted one.
fn read_settings(
    flags: &Flags,
    config_dir: &Path,
    choices: &ChoicesFile,
    trust: impl FnOnce(&SettingsFile) -> bool,
) -> Result<(Vec<SettingsFile>, bool)> {
    if let Some(named) = &flags.config {
        return Ok((vec![SettingsFile::read(named)?], false));
    }
    let existing = |path: PathBuf| path.exists().then(|| SettingsFile::read(&path)).transpose();
    let mut files = Vec::from_iter(existing(config_dir.join(FILE_NAME))?);
    let Some(mut found) =
        existing(FILE_NAME.into())?.filter(|found| files.iter().all(|own| own.path != found.path))
    else {
        return Ok((files, false));
    };
    let stored = choices.read()?.trusted_settings.remove(&found.path);
    let mut trusted = stored.is_some_and(|stored| found.matches(&stored));
    if !trusted && !found.guarded().is_empty() && trust(&found) {
        choices.change(|choices| {
            choices.trusted_settings.insert(found.path.clone(), found.fingerprint())
        })?;
        trusted = true;
    }
    if !trusted {
        found.drop_guarded();
    }
    let untrusted_skills = !trusted && found.names_skills();
    files.push(found);
    Ok((files, untrusted_skills))
}

/// The `system-prompt.txt` of the first folder of skills that has one.
fn skills_prompt(sources: &[SkillSource]) -> Result<Option<String>> {
    for source in sources {
        if let Home::Bundled(_) = source.home {
            return Ok(Some(bundled::SYSTEM_PROMPT.trim_end().to_owned()));
        }
        let file = source.path.join("system-prompt.txt");
        // A link in a stranger's folder could send any of the user's files to the model.
        let is_foreign_link = matches!(source.home, Home::Found(_)) && file.is_symlink();
        if is_foreign_link {
            bail!("{} is a link: name its folder with --skills to use it", file.display());
        }
        if file.is_file() {
            return files::load(&file, |prompt| Ok(Some(prompt.trim_end().to_owned())));
        }
    }
    Ok(None)
}

fn sources(
    flags: &Flags,
    settings: &Settings,
    untrusted: bool,
    data_dir: &Path,
) -> Result<Vec<SkillSource>> {
    let (paths, found) = match (&flags.skills, &settings.skills) {
        (named, _) if !named.is_empty() => (named.clone(), false),
        (_, listed) if !listed.is_empty() => (listed.clone(), untrusted),
        _ if discover::holds_skills(Path::new("skills")) => (vec!["skills".into()], true),
        _ => (vec!["builtin".into()], false),
    };
    let source = |path: PathBuf| {
        if path == Path::new("builtin") {
            return Ok(SkillSource {
                path: data_dir.join("builtin"),
                home: Home::Bundled(data_dir.join("builtin")),
            });
        }
        let whole = path
            .canonicalize()
            .with_context(|| format!("cannot read the skills at {}", path.display()))?;
        Ok(SkillSource { home: if found { Home::Found(whole) } else { Home::Named }, path })
    };
    paths.into_iter().map(source).collect()
}
