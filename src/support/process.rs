//! Child processes that take their descendants with them, and never outlive us.

use std::ffi::OsStr;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tempfile::TempDir;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use super::secrets;

/// A command with piped streams and none of our credentials.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for variable in secrets::withheld_variables() {
        command.env_remove(variable);
    }
    command
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// A running program and all that it started. Dropping it kills them.
pub struct ProcessTree {
    child: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    group: Option<u32>,
    /// A confined program's temporary folder, which goes with it.
    _scratch: Option<TempDir>,
}

impl ProcessTree {
    pub fn spawn(command: Command) -> io::Result<(Self, Pipes)> {
        Self::over(Self::start(command)?, None)
    }

    /// `confine` binds the thread that calls it, so the program is started from one that then ends.
    pub fn spawn_confined(
        command: Command,
        confine: impl FnOnce() -> io::Result<()> + Send,
        scratch: TempDir,
    ) -> io::Result<(Self, Pipes)> {
        let runtime = tokio::runtime::Handle::current();
        let start = || {
            let _inside = runtime.enter();
            confine().and_then(|()| Self::start(command))
        };
        let started = std::thread::scope(|scope| scope.spawn(start).join());
        Self::over(started.map_err(|_| io::Error::other("confining it failed"))??, Some(scratch))
    }

    fn start(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
        let mut wrapped = CommandWrap::from(command);
        // A session of its own also keeps the child off our terminal.
        #[cfg(unix)]
        wrapped.wrap(process_wrap::tokio::ProcessSession);
        #[cfg(windows)]
        wrapped.wrap(process_wrap::tokio::KillOnDrop).wrap(process_wrap::tokio::JobObject);
        wrapped.spawn()
    }

    fn over(
        mut child: Box<dyn ChildWrapper>,
        scratch: Option<TempDir>,
    ) -> io::Result<(Self, Pipes)> {
        let pipes = (child.stdin().take(), child.stdout().take(), child.stderr().take());
        let tree = Self {
            #[cfg(unix)]
            group: child.id().inspect(|group| reaper::tell('+', *group)),
            child,
            _scratch: scratch,
        };
        match pipes {
            (Some(stdin), Some(stdout), Some(stderr)) => {
                Ok((tree, Pipes { stdin, stdout, stderr }))
            }
            _ => Err(io::Error::other("the program's streams are not piped")),
        }
    }

    /// Waits for the program itself, then ends whatever it left running, which closes its pipes.
    pub async fn finish(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.inner_mut().wait().await;
        let _ = self.child.start_kill();
        status
    }

    /// For a program whose input is closed: waits, asks it to end, waits again, and only then kills it.
    pub async fn wind_down(mut self, grace: Duration) {
        if tokio::time::timeout(grace, self.finish()).await.is_err() {
            #[cfg(unix)]
            let _ = self.child.signal(rustix::process::Signal::TERM.as_raw());
            let _ = tokio::time::timeout(grace, self.finish()).await;
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = self.child.start_kill();
        #[cfg(unix)]
        if let Some(group) = self.group {
            reaper::tell('-', group);
        }
    }
}

pub fn is_running(pid: u32) -> bool {
    #[cfg(unix)]
    return rustix::process::Pid::from_raw(pid as i32).is_some_and(|pid| {
        rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH)
    });
    #[cfg(not(unix))]
    return pid != 0;
}

/// `kill -9` runs no destructor, so a second process holds the list of our children, and kills
/// them when its pipe from us closes. On Windows, job objects do the same.
#[cfg(unix)]
pub mod reaper {
    use std::io::Write;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};
    use std::sync::{LazyLock, Mutex};

    use rustix::process::{Pid, Signal, kill_process_group};

    pub const ARGUMENT: &str = "--reap-children";

    static REAPER: LazyLock<Mutex<Option<Child>>> = LazyLock::new(|| {
        let spawn = |program| {
            let mut command = Command::new(program);
            command.arg(ARGUMENT).env_clear().process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        Mutex::new(std::env::current_exe().and_then(spawn).ok())
    });

    pub(super) fn tell(change: char, group: u32) {
        if let Some(pipe) =
            crate::support::lock(&REAPER).as_mut().and_then(|reaper| reaper.stdin.as_mut())
        {
            let _ = pipe.write_all(format!("{change}{group}\n").as_bytes());
        }
    }

    pub fn run() {
        let mut groups = Vec::new();
        for change in std::io::stdin()
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| line.parse::<i32>().ok())
        {
            if change > 0 {
                groups.push(change);
            } else {
                groups.retain(|group| *group != -change);
            }
        }
        for group in groups.into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// Listens for the signals that ask a program to end. The future completes at the first.
pub fn termination() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let mut signals: Vec<_> = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()]
            .into_iter()
            .filter_map(|kind| signal(kind).ok())
            .collect()
    };
    async move {
        #[cfg(unix)]
        std::future::poll_fn(|context| {
            signals
                .iter_mut()
                .map(|signal| signal.poll_recv(context))
                .find(std::task::Poll::is_ready)
                .unwrap_or(std::task::Poll::Pending)
        })
        .await;
        #[cfg(not(unix))]
        let _ = tokio::signal::ctrl_c().await;
    }
}

/// Waits for last work, as long as its `progress` changes within `patience` and nobody tells us to
/// end. Returns whether it finished.
pub async fn wait_while_moving<T: PartialEq>(
    work: impl Future,
    progress: impl Fn() -> T,
    patience: Duration,
) -> bool {
    let stall = async {
        let mut before = None;
        while before.replace(progress()) != before {
            tokio::time::sleep(patience).await;
        }
    };
    let signal = async {
        // The signal that began our end may come twice: from a terminal, and from a parent.
        tokio::time::sleep(Duration::from_secs(1)).await;
        termination().await
    };
    tokio::select! {
        _ = work => true,
        () = stall => false,
        () = signal => false,
    }
}
