//! Dummy logins, in the files where the agent programs keep real ones.

use std::{fs, path::Path};

use axum::{Json, http::StatusCode};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::wire;

/// Where the model server renews Codex logins. `CODEX_REFRESH_TOKEN_URL_OVERRIDE` points Codex at it.
pub const RENEWAL_PATH: &str = "/oauth/token";
pub const REFRESH_TOKEN: &str = "dummy-refresh-token-1";
pub const RENEWED_REFRESH_TOKEN: &str = "dummy-refresh-token-2";

const MONTH: i64 = 30 * 24 * 3600;

/// Logs Claude Code in, in its configuration folder. Returns the access token.
pub fn claude(folder: &Path) -> String {
    claude_expiring_in(folder, MONTH)
}

pub fn claude_expiring_in(folder: &Path, seconds: i64) -> String {
    let access = wire::id("dummy-access");
    let login = json!({"claudeAiOauth": {
        "accessToken": access,
        "refreshToken": REFRESH_TOKEN,
        "expiresAt": wire::from_now(seconds) * 1000,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    }});
    write(folder, ".credentials.json", &login);
    access
}

/// Logs Codex in, in its home folder. Returns the access token.
pub fn codex(folder: &Path) -> String {
    codex_expiring_in(folder, MONTH)
}

pub fn codex_expiring_in(folder: &Path, seconds: i64) -> String {
    let access = jwt(seconds);
    let tokens =
        json!({"id_token": jwt(MONTH), "access_token": access, "refresh_token": REFRESH_TOKEN, "account_id": "dummy"});
    let login = json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"});
    write(folder, "auth.json", &login);
    access
}

pub(super) async fn renew(request: String) -> Result<Json<Value>, StatusCode> {
    let tokens = json!({"id_token": jwt(MONTH), "access_token": jwt(MONTH), "refresh_token": RENEWED_REFRESH_TOKEN});
    let known = [REFRESH_TOKEN, RENEWED_REFRESH_TOKEN].iter().any(|token| request.contains(token));
    if known { Ok(Json(tokens)) } else { Err(StatusCode::UNAUTHORIZED) }
}

fn jwt(expires_in: i64) -> String {
    // Without a user id Codex takes a renewal for a change of account, drops its settings and calls the real host.
    let account = json!({"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy", "chatgpt_user_id": "dummy"});
    let claims = json!({"exp": wire::from_now(expires_in), "https://api.openai.com/auth": account});
    let parts = [json!({"alg": "none"}).to_string(), claims.to_string(), wire::id("dummy")];
    parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".")
}

fn write(folder: &Path, name: &str, login: &Value) {
    fs::create_dir_all(folder).expect("a folder for the login");
    fs::write(folder.join(name), login.to_string()).expect("a login file");
}
