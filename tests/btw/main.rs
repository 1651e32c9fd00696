//! btw as its users meet it: the built command, the pinned CLIs and a scripted model API.

/// Runs each of these functions once for each real CLI, whose name it is given.
macro_rules! on_each_cli {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn claude() {
                super::$test("claude").await;
            }
            #[tokio::test]
            async fn codex() {
                super::$test("codex").await;
            }
            #[tokio::test]
            async fn gemini() {
                super::$test("gemini").await;
            }
        }
    )*};
}

mod accounts;
mod acp;
mod api_faults;
mod ask;
mod bounds;
mod consent;
mod conversations;
mod doctor;
mod drill;
mod editors;
mod effort;
mod embedding;
mod fail_closed;
mod guarantees;
mod history;
mod no_hangs;
mod overlay;
mod package;
mod page;
mod panes;
mod queue;
mod restarts;
mod side_sessions;
mod spares;
mod subscriptions;
mod support;
mod true_errors;
mod websocket;
