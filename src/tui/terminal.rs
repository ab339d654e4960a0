//! Takes the terminal over, and gives it back however the program ends.

use std::io::{self, BufWriter, IsTerminal, Stdout};

use anyhow::{Context, Result, bail};
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen,
};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;

use crate::support::{panics, secrets};

pub fn require_terminal() -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        bail!("the workbench needs a terminal. Without one, use `skilldeck run \"PROMPT\"`");
    }
    Ok(())
}

pub struct Terminal(ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>);

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(
        io::stdout(),
        EnterAlternateScreen,
        terminal::Clear(terminal::ClearType::All),
        EnableBracketedPaste,
        EnableMouseCapture
    )
}

fn leave() {
    let _ = execute!(
        io::stdout(),
        EndSynchronizedUpdate,
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}

impl Terminal {
    pub fn take() -> Result<Self> {
        panics::end_on_panic(leave);
        let terminal = Self(ratatui::Terminal::new(CrosstermBackend::new(
            BufWriter::with_capacity(1 << 16, io::stdout()),
        ))?);
        enter()?;
        Ok(terminal)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut ratatui::Frame)) -> io::Result<()> {
        queue!(self.0.backend_mut(), BeginSynchronizedUpdate)?;
        self.0.draw(draw)?;
        execute!(self.0.backend_mut(), EndSynchronizedUpdate)
    }

    /// Lends the terminal to the user's editor.
    pub async fn edit(&mut self, path: &std::path::Path) -> Result<()> {
        let configured = ["VISUAL", "EDITOR"]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty()));
        let editor =
            configured.unwrap_or_else(|| if cfg!(windows) { "notepad" } else { "vi" }.to_owned());
        let words = shlex::split(&editor).unwrap_or_default();
        let (program, arguments) = words
            .split_first()
            .with_context(|| format!("cannot read the editor command `{editor}`"))?;
        let mut command = tokio::process::Command::new(program);
        for variable in secrets::withheld_variables() {
            command.env_remove(variable);
        }
        command.args(arguments).arg(std::path::absolute(path)?);
        leave();
        let status = command.status().await;
        enter()?;
        // The screen is blank now, so the next frame must be drawn whole.
        self.0.swap_buffers();
        status.map(drop).with_context(|| format!("cannot run `{editor}`; set $EDITOR"))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        leave();
    }
}

/// OSC 52 reaches the user's own clipboard, also over SSH.
pub fn copy(text: &str) -> io::Result<()> {
    execute!(io::stdout(), crossterm::clipboard::CopyToClipboard::to_clipboard_from(text))
}

#[cfg(all(test, unix))]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    const IN_TERMINAL: &str = "SKILLDECK_TEST_IN_TERMINAL";

    /// No input makes the workbench panic, so this test runs itself in a terminal and does.
    #[test]
    fn a_panic_on_any_thread_gives_the_terminal_back() {
        if std::env::var_os(IN_TERMINAL).is_some() {
            let _terminal = super::Terminal::take().unwrap();
            let contained = crate::support::panics::contain(|| panic!("in the recorder"));
            assert_eq!(contained, Err::<(), _>("in the recorder".to_owned()));
            let _ = std::thread::spawn(|| panic!("on purpose")).join();
            return;
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_on_any_thread_gives_the_terminal_back"]);
        command.env(IN_TERMINAL, "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let output = std::io::read_to_string(pair.master.try_clone_reader().unwrap()).unwrap();
        assert_eq!(child.wait().unwrap().exit_code(), 101);

        let (_, after_leaving) = output.split_once("\x1b[?1049l").unwrap();
        assert!(after_leaving.contains("on purpose"), "{output}");
        assert!(!output.contains("in the recorder"), "{output}");
        assert!(format!("{:?}", pair.master.get_termios().unwrap().local_flags).contains("ICANON"));
    }
}
