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

mod api_faults;
mod ask;
mod guarantees;
mod panes;
mod support;
