//! Colours, from TOML files with named palettes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use toml::Spanned;

use crate::support::{files, formats};

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Styles<S: Default> {
    pub text: S,
    pub dim: S,
    pub border: S,
    pub focus: S,
    pub accent: S,
    pub user: S,
    pub code: S,
    pub success: S,
    pub warning: S,
    pub error: S,
    pub selected: S,
}

pub type Theme = Styles<Style>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenTheme {
    version: Option<u32>,
    palette: BTreeMap<String, String>,
    styles: Styles<WrittenStyle>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenStyle {
    fg: Option<Spanned<String>>,
    bg: Option<Spanned<String>>,
    bold: bool,
    reversed: bool,
}

impl Theme {
    /// A file, one of the user's themes, or a bundled one.
    pub fn load(name: Option<&str>, config_dir: &Path) -> Result<Self> {
        let has_true_colour =
            std::env::var("COLORTERM").is_ok_and(|kind| kind == "truecolor" || kind == "24bit");
        let name = name.unwrap_or(if has_true_colour { "dark" } else { "terminal" });
        let file = format!("{name}.toml");
        match (
            [Path::new(name), &config_dir.join("themes").join(&file)]
                .into_iter()
                .find(|path| path.is_file()),
            BUNDLED.get_file(&file),
        ) {
            (Some(path), _) => files::load(path, Self::parse),
            (None, Some(bundled)) => Self::parse(bundled.contents_utf8().unwrap_or_default()),
            (None, None) => bail!(
                "there is no theme `{name}`: use a file, or one of {}",
                Self::names(config_dir).join(", ")
            ),
        }
    }

    pub fn names(config_dir: &Path) -> Vec<String> {
        let own = config_dir
            .join("themes")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let all = BUNDLED
            .files()
            .map(|file| file.path().to_owned())
            .chain(own)
            .filter(|path| path.extension().is_some_and(|extension| extension == "toml"));
        all.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    fn parse(source: &str) -> Result<Self> {
        let WrittenTheme { palette, styles, .. } = formats::versioned_toml(source, 1)?;
        let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let colour = |written: &Spanned<String>| {
            let value = palette.get(written.get_ref()).unwrap_or(written.get_ref());
            value.parse::<Color>().map_err(|_| {
                anyhow!(
                    "line {}: `{value}` is not in the palette, a colour's name or #rrggbb",
                    formats::line_at(source, written.span().start)
                )
            })
        };
        let style = |written: WrittenStyle| {
            let mut style = Style::new();
            style.fg = written.fg.as_ref().map(colour).transpose()?.filter(|_| !no_colour);
            style.bg = written.bg.as_ref().map(colour).transpose()?.filter(|_| !no_colour);
            style.add_modifier.set(Modifier::BOLD, written.bold);
            style.add_modifier.set(Modifier::REVERSED, written.reversed);
            anyhow::Ok(style)
        };
        Ok(Self {
            text: style(styles.text)?,
            dim: style(styles.dim)?,
            border: style(styles.border)?,
            focus: style(styles.focus)?,
            accent: style(styles.accent)?,
            user: style(styles.user)?,
            code: style(styles.code)?,
            success: style(styles.success)?,
            warning: style(styles.warning)?,
            error: style(styles.error)?,
            // Without a background, only reversing sets a row off.
            selected: Some(style(styles.selected)?)
                .filter(|selected| selected.bg.is_some())
                .unwrap_or(Style::new().reversed()),
        })
    }
}
