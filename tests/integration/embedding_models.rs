//! Fetching an embedding model. `tests/python/test_embeddings.py` runs the real one.

use crate::support::*;

const COMMIT: &str = "0123abcd";

/// Its files are well formed, but hold no model.
fn hub(pooling: &'static str) -> Server {
    Server::answering(move |_, request| {
        let config = json!({"hidden_size": 1, "intermediate_size": 1, "max_position_embeddings": 1, "num_hidden_layers": 1, "num_attention_heads": 1, "layer_norm_eps": 1});
        let body = match request.head.split(' ').nth(1).unwrap() {
            path if path.ends_with("1_Pooling/config.json") => {
                format!("{{\"pooling_mode_{pooling}\": true}}")
            }
            path if path.ends_with("modules.json") => "[]".into(),
            path if path.ends_with(".json") => config.to_string(),
            _ => "\x02\0\0\0\0\0\0\0{}".into(),
        };
        Response { headers: vec![("x-repo-commit".into(), COMMIT.into())], ..status(200, body) }
    })
}

fn route(sandbox: &Sandbox, model: &str) -> Output {
    sandbox.run(&format!("route rooms --recall hybrid --embedding-model {model}")).exits(0)
}

#[test]
fn one_commit_is_fetched_with_the_token_into_the_chosen_home() {
    let hub = hub("max_tokens");
    let sandbox = Sandbox::new()
        .with_env("HF_ENDPOINT", &hub.url)
        .with_env("HF_TOKEN", "hf_made_up")
        .with_env("HF_HOME", "hf");
    route(&sandbox, "me/mine").says("its pooling is `max_tokens`");
    let requests = hub.requests();
    assert!(requests.iter().all(|request| request.head.contains("Bearer hf_made_up")));
    assert!(
        requests[1..].iter().all(|request| request.head.contains(&format!("/resolve/{COMMIT}/")))
    );
    assert_eq!(sandbox.read("hf/hub/models--me--mine/refs/main"), COMMIT);

    route(&sandbox.with_env("HF_HUB_OFFLINE", "1"), "me/mine").says("its pooling is `max_tokens`");
    assert_eq!(hub.requests().len(), requests.len());
}

#[test]
fn nothing_is_fetched_offline() {
    let hub = hub("mean_tokens");
    let sandbox =
        Sandbox::new().with_env("HF_ENDPOINT", &hub.url).with_env("HF_HUB_OFFLINE", "true");
    route(&sandbox, "all-MiniLM-L6-v2").says("HF_HUB_OFFLINE is set");
    assert!(hub.requests().is_empty());
}

#[test]
fn a_web_page_is_not_kept_as_the_model_and_one_that_was_is_replaced() {
    let portal = Server::answering(|_, _| status(200, "<html>Log in</html>"));
    let sandbox = Sandbox::new().with_env("HF_ENDPOINT", &portal.url);
    route(&sandbox, "all-MiniLM-L6-v2").says("a web page");
    assert!(!portal.last().head.contains("/resolve/main/"));
    assert!(!sandbox.files("home").iter().any(|file| file.to_string_lossy().contains("models")));

    let cache = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let folder = format!("home/{cache}/skilldeck/models/sentence-transformers--all-MiniLM-L6-v2");
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        sandbox.write(&format!("{folder}/{file}"), "<html>Log in</html>");
    }
    let hub = hub("mean_tokens");
    let sandbox = sandbox.with_env("HF_ENDPOINT", &hub.url);
    route(&sandbox, "all-MiniLM-L6-v2").says("it is not a BERT model");
    assert!(sandbox.read(&format!("{folder}/model.safetensors")).ends_with("{}"));
}
