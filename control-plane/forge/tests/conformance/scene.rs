//! A repo on some forge, with Longshore's client for it and a person's clone.

use std::sync::Arc;

use longshore_forge::{Credentials, Forge, ForgeRepo, Unlimited, connect};
use longshore_harness::{
    eventually,
    forge::{Checkout, TestForge, User},
};
use longshore_rules::{
    forge::{RepoPath, Site},
    ids::Commit,
    pull::view::{Login, NewPull, Pull, PullNumber},
};

pub struct Scene<'a> {
    pub forge: &'a dyn TestForge,
    pub repo: String,
    pub client: Arc<dyn ForgeRepo>,
    pub clone: Checkout,
}

impl<'a> Scene<'a> {
    pub async fn on(forge: &'a dyn TestForge) -> Self {
        let repo = forge.create_repo("App").await;
        let client = connection(forge, &forge.token(User::Longshore)).repo(&RepoPath::parse(&repo).unwrap());
        Self { forge, client, clone: forge.checkout(&repo, User::Owner).await, repo }
    }

    /// Longshore's own, from a new branch that adds the three lines of `notes.txt`.
    pub async fn open(&self, branch: &str) -> Pull {
        self.push(branch, "notes.txt", "one\ntwo\nthree\n").await;
        self.client.create(&new_pull(branch)).await.unwrap()
    }

    pub async fn push(&self, branch: &str, file: &str, text: &str) -> Commit {
        Commit::parse(&self.clone.push(branch, &[(file, text)]).await).unwrap()
    }

    pub async fn pull_when(&self, number: PullNumber, condition: impl Fn(&Pull) -> bool) -> Pull {
        eventually("a pull request to change", async || {
            Some(self.client.pull(number).await.unwrap()).filter(&condition)
        })
        .await
    }
}

pub fn site(forge: &dyn TestForge) -> Site {
    Site { kind: serde_json::from_value(forge.kind().into()).unwrap(), url: forge.url().parse().unwrap() }
}

pub fn connection(forge: &dyn TestForge, token: &str) -> Arc<dyn Forge> {
    longshore_runtime::tls::install_provider();
    connect(&site(forge), Credentials::Token(token.into()), Arc::new(Unlimited)).unwrap()
}

pub fn new_pull(branch: &str) -> NewPull {
    NewPull {
        head_branch: branch.into(),
        base_branch: "main".into(),
        title: "Add \"notes\" & 注".into(),
        body: "First line\n\n`second` line".into(),
        draft: false,
    }
}

pub fn login(user: User) -> Login {
    Login::new(user.login())
}
