//! The checks that a checkout's files point to. They are suggested, never run unasked.

use std::{fs, path::Path};

use longshore_client::{command::resource::Registered, values::shell_word};
use longshore_worker::GATEWAY_PORT;
use serde_json::Value;

const GRADLE: &str = "gradle";
const MAVEN: &str = "maven";

/// Both tools fetch what runs the tests only as they run them. What they built is not kept for other commits.
const GRADLE_SETUP: &str = "./gradlew testClasses && (./gradlew test; ./gradlew clean)";
const MAVEN_SETUP: &str = "mvn --batch-mode -Dmaven.test.failure.ignore test clean";

#[derive(Debug, PartialEq)]
struct Found {
    name: &'static str,
    command: String,
    /// The set-up that it needs, and the file that decides its result.
    setup: Option<(&'static str, &'static str)>,
}

/// A hint with a command that is ready to paste.
pub fn suggestion(repo: &Registered, root: Option<&Path>) -> String {
    let found = root.map(detect).unwrap_or_default();
    let mut words = vec!["longshore".to_owned(), "repo".into(), "set".into(), repo.name.clone()];
    if found.is_empty() {
        return format!("to check the next one, run: {} --check 'test=YOUR COMMAND'", words.join(" "));
    }
    let setups: Vec<_> = found.iter().filter_map(|check| check.setup).filter(|_| !repo.has_setup).collect();
    if !setups.is_empty() {
        let commands: Vec<_> = setups.iter().map(|(command, _)| *command).collect();
        words.extend(["--setup".to_owned(), commands.join(" && ")]);
        words.extend(setups.iter().flat_map(|(_, key)| ["--cache-key", key]).map(str::to_owned));
    }
    // Java heeds no variable for a proxy. Without a sandbox, there is none at that address.
    if !repo.has_setup && !repo.allows_unsandboxed && found.iter().any(|check| [GRADLE, MAVEN].contains(&check.name)) {
        let proxy = format!("-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={GATEWAY_PORT}");
        let options = format!("JAVA_TOOL_OPTIONS={proxy} -Daether.connector.http.useSystemProperties=true");
        words.extend(["--env".to_owned(), options]);
    }
    for check in &found {
        let name = if found.len() == 1 { "test" } else { check.name };
        words.extend(["--check".to_owned(), format!("{name}={}", check.command)]);
    }
    format!("to check the next one, run: {}", words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
}

fn detect(root: &Path) -> Vec<Found> {
    let has = |name: &str| root.join(name).is_file();
    let text =
        |name: &str| if has(name) { fs::read_to_string(root.join(name)).unwrap_or_default() } else { String::new() };
    let plain = |name, command: &str| Found { name, command: command.to_owned(), setup: None };

    // A project's own entry point knows better than a guess from its language.
    if has("scripts/test") {
        return vec![plain("test", "scripts/test")];
    }
    if let Some(target) =
        ["test", "check"].iter().find(|it| text("Makefile").lines().any(|line| line.starts_with(&format!("{it}:"))))
    {
        return vec![plain("make", &format!("make {target}"))];
    }
    let mut found = Vec::new();
    let package: Value = serde_json::from_str(text("package.json").trim_start_matches('\u{feff}')).unwrap_or_default();
    if package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified")) {
        let tools = [
            ("pnpm", "pnpm install --frozen-lockfile", "pnpm-lock.yaml"),
            ("yarn", "yarn install --frozen-lockfile", "yarn.lock"),
            ("npm", "npm ci", "package-lock.json"),
        ];
        let tool = tools.into_iter().find(|(.., lock)| has(lock));
        let (name, install, key) = tool.unwrap_or(("npm", "npm install --no-package-lock", "package.json"));
        found.push(Found { name, command: format!("{name} test"), setup: Some((install, key)) });
    }
    if has("uv.lock") && text("pyproject.toml").contains("pytest") {
        found.push(Found { name: "pytest", command: "uv run pytest".into(), setup: Some(("uv sync", "uv.lock")) });
    } else if has("pytest.ini")
        || has("conftest.py")
        || ["pyproject.toml", "requirements.txt"].iter().any(|file| text(file).contains("pytest"))
    {
        let setup = if has("requirements.txt") {
            Some(("python3 -m venv .venv && .venv/bin/pip install -r requirements.txt pytest", "requirements.txt"))
        } else if text("pyproject.toml").contains("[project]") {
            Some(("python3 -m venv .venv && .venv/bin/pip install -e . pytest", "pyproject.toml"))
        } else {
            None
        };
        let python = if setup.is_some() { ".venv/bin/python" } else { "python3" };
        found.push(Found { name: "pytest", command: format!("{python} -m pytest"), setup });
    }
    // These tools would fetch as they test, and a check has no network.
    let crates = if has("Cargo.lock") { ("cargo fetch --locked", "Cargo.lock") } else { ("cargo fetch", "Cargo.toml") };
    let gradle_keys = ["gradle/libs.versions.toml", "build.gradle.kts"];
    let gradle_key = gradle_keys.into_iter().find(|file| has(file)).unwrap_or("build.gradle");
    let by_file = [
        ("Cargo.toml", "cargo", "cargo test", Some(crates)),
        ("go.mod", "go", "go test ./...", has("go.sum").then_some(("go mod download", "go.sum"))),
        ("gradlew", GRADLE, "./gradlew --offline test", Some((GRADLE_SETUP, gradle_key))),
        ("pom.xml", MAVEN, "mvn --batch-mode --offline test", Some((MAVEN_SETUP, "pom.xml"))),
    ];
    let present = by_file.into_iter().filter(|(file, ..)| has(file));
    found.extend(present.map(|(_, name, command, setup)| Found { setup, ..plain(name, command) }));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suggested(files: &[(&str, &str)]) -> String {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(root.path().join(name), text).unwrap();
        }
        let repo = Registered::from(longshore_proto::v1::Resource { name: "api".into(), ..Default::default() });
        suggestion(&repo, Some(root.path())).split_once("longshore repo set api ").unwrap().1.to_owned()
    }

    #[test]
    fn each_language_adds_its_check_and_its_set_up() {
        assert_eq!(
            suggested(&[
                ("package.json", r#"{"scripts": {"test": "jest"}}"#),
                ("package-lock.json", ""),
                ("go.mod", "")
            ]),
            "--setup 'npm ci' --cache-key package-lock.json --check 'npm=npm test' --check 'go=go test ./...'"
        );
    }

    #[test]
    fn dependencies_are_fetched_by_the_set_up_since_a_check_has_no_network() {
        let venv = "python3 -m venv .venv && .venv/bin/pip install";
        let pytest = ".venv/bin/python -m pytest";
        let cases: [(&[_], &str, _, _); 5] = [
            (&[("Cargo.toml", ""), ("Cargo.lock", "")], "cargo fetch --locked", "Cargo.lock", "cargo test"),
            (&[("Cargo.toml", "")], "cargo fetch", "Cargo.toml", "cargo test"),
            (&[("go.mod", ""), ("go.sum", "")], "go mod download", "go.sum", "go test ./..."),
            (
                &[("requirements.txt", "pytest")],
                &format!("{venv} -r requirements.txt pytest"),
                "requirements.txt",
                pytest,
            ),
            (
                &[("pyproject.toml", "[project]\n[tool.pytest]")],
                &format!("{venv} -e . pytest"),
                "pyproject.toml",
                pytest,
            ),
        ];
        for (files, setup, key, check) in cases {
            assert_eq!(suggested(files), format!("--setup '{setup}' --cache-key {key} --check 'test={check}'"));
        }
        assert_eq!(suggested(&[("pytest.ini", "")]), "--check 'test=python3 -m pytest'");
    }

    #[test]
    fn java_gets_a_set_up_with_the_way_to_the_gateway_and_checks_offline() {
        let cases: [(&[_], _, _); 2] = [
            (&[("pom.xml", "")], MAVEN_SETUP, "pom.xml"),
            (&[("gradlew", ""), ("build.gradle.kts", "")], GRADLE_SETUP, "build.gradle.kts"),
        ];
        for (files, setup, key) in cases {
            let flags = suggested(files);
            assert!(flags.starts_with(&format!("--setup '{setup}' --cache-key {key} --env 'JAVA_TOOL_")), "{flags}");
            assert!(flags.contains("proxyPort=17878") && flags.ends_with("--offline test'"), "{flags}");
        }
    }

    #[test]
    fn a_makefile_target_wins_and_a_placeholder_is_no_check() {
        assert_eq!(suggested(&[("Makefile", "all:\ntest: all\n"), ("go.mod", "")]), "--check 'test=make test'");
        let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(suggested(&[("package.json", placeholder)]), "--check 'test=YOUR COMMAND'");
    }
}
