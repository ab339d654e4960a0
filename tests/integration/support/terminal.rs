//! The binary in a pseudo-terminal, and the screen that it draws.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY, Sandbox, eventually};

pub const ESC: &str = "\x1b";
pub const TAB: &str = "\t";
pub const ENTER: &str = "\r";
pub const UP: &str = "\x1b[A";
pub const LEFT: &str = "\x1b[D";
pub const CLEAR: &str = "\x15";

pub fn function_key(number: usize) -> &'static str {
    [
        "\x1bOP", "\x1bOQ", "\x1bOR", "\x1bOS", "\x1b[15~", "\x1b[17~", "\x1b[18~", "\x1b[19~",
        "\x1b[20~", "\x1b[21~",
    ][number - 1]
}

pub struct Terminal {
    pub child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

fn size(columns: u16, rows: u16) -> PtySize {
    PtySize { rows, cols: columns, ..PtySize::default() }
}

impl Sandbox {
    /// Opens the workbench at 160×45.
    pub fn open(&self, line: &str) -> Terminal {
        let terminal = self.in_terminal(line);
        terminal.sees("Skill log");
        terminal
    }

    pub fn in_terminal(&self, line: &str) -> Terminal {
        let pair = native_pty_system().openpty(size(160, 45)).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.args(self.arguments(line));
        command.cwd(self.path(""));
        command.env_clear();
        self.environment.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let parser = vt100::Parser::new(45.try_into().unwrap(), 160.try_into().unwrap(), 0);
        let (mut reader, output) =
            (pair.master.try_clone_reader().unwrap(), Arc::new(Mutex::new((parser, Vec::new()))));
        let shared = output.clone();
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                let (parser, raw) = &mut *shared.lock().unwrap();
                parser.process(&bytes[..count]);
                raw.extend(&bytes[..count]);
            }
        });
        Terminal {
            child,
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            output,
        }
    }
}

impl Terminal {
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        if keys == ESC {
            // With a key right behind it, Esc would read as Alt.
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
        self
    }

    /// Types a line once the engine is at rest.
    pub fn send(&mut self, line: &str) -> &mut Self {
        self.settles();
        self.press(line).press(ENTER)
    }

    /// Clicks where this text last stands.
    pub fn click(&mut self, text: &str) -> &mut Self {
        self.sees(text);
        let screen = self.screen();
        let before = &screen[..screen.rfind(text).unwrap()];
        let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
        self.press(&format!("\x1b[<0;{column};{}M", before.matches('\n').count() + 1))
    }

    pub fn settles(&mut self) -> &mut Self {
        let is_idle = || {
            !self
                .screen()
                .lines()
                .next()
                .is_some_and(|header| header.contains("working") || header.contains("waiting"))
        };
        assert!(eventually(is_idle), "{}", self.screen());
        self
    }

    pub fn screen(&self) -> String {
        let output = self.output.lock().unwrap();
        output.0.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }

    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().1).into_owned()
    }

    #[track_caller]
    pub fn sees(&self, text: &str) {
        assert!(
            eventually(|| self.screen().contains(text)),
            "never saw {text:?}:\n{}",
            self.screen()
        );
    }

    #[track_caller]
    pub fn then(&mut self, text: &str) -> &mut Self {
        self.sees(text);
        self
    }

    #[track_caller]
    pub fn loses(&mut self, text: &str) -> &mut Self {
        assert!(
            eventually(|| !self.screen().contains(text)),
            "still sees {text:?}:\n{}",
            self.screen()
        );
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.output
            .lock()
            .unwrap()
            .0
            .set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.master.resize(size(columns, rows)).unwrap();
        self
    }

    pub fn signal(&mut self, name: &str) -> &mut Self {
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.child.process_id().unwrap())])
                .status()
                .unwrap()
                .success()
        );
        self
    }

    #[track_caller]
    pub fn ends_restored(&mut self) {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "{}", self.screen());
        let is_restored = || {
            let output = self.output.lock().unwrap();
            let screen = output.0.screen();
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && !screen.bracketed_paste()
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
        };
        assert!(eventually(is_restored));
        assert!(format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON"));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}
