pub enum Opening {
    Conversation { resume: Option<String>, dry_run: bool },
    Replay { trace: crate::trace::Trace, speed: f64 },
}
pub fn require_terminal() -> anyhow::Result<()> {
    Ok(())
}
pub async fn open(_: crate::app::Setup, _: Opening) -> anyhow::Result<()> {
    Ok(())
}
pub async fn tour(
    _: &crate::app::Flags,
    _: crate::skill::lint::Language,
) -> anyhow::Result<String> {
    Ok(String::new())
}
