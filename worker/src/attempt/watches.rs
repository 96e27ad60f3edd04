//! Looks in the diff from the base for the paths that the server watches.

use std::{collections::BTreeSet, os::unix::ffi::OsStrExt, path::PathBuf};

use longshore_proto::v1::{Hit, Watch};
use longshore_runtime::digest::Hasher;

use super::{Attempt, patterns::Patterns, start::Start};
use crate::{
    disk::blocking,
    git::{Commit, Difference, Store},
};

const NAMED: usize = 20;

struct Compiled {
    label: String,
    patterns: Patterns,
    except: Patterns,
    spares_people: bool,
}

pub async fn hits(attempt: &Attempt<'_>, start: &Start, store: &Store, head: &Commit) -> anyhow::Result<Vec<Hit>> {
    let base = &start.base.commit;
    if attempt.source.watches.is_empty() || base == head {
        return Ok(Vec::new());
    }
    let watches = attempt.source.watches.clone();
    let compile = blocking(move || watches.into_iter().map(Compiled::new).collect::<anyhow::Result<Vec<_>>>());
    let (changes, watches) = tokio::try_join!(store.compare(base, head), compile)?;
    let peoples = match &start.pushed {
        Some(pushed) => Box::pin(store.peoples_files(base, pushed, head, &attempt.lease.task_id)).await?,
        None => BTreeSet::new(),
    };
    let mut hits: Vec<_> =
        blocking(move || watches.iter().filter_map(|watch| watch.hit(&changes, &peoples)).collect()).await;
    hits.iter_mut().flat_map(|hit| &mut hit.paths).for_each(|path| attempt.log.redactor().text(path));
    Ok(hits)
}

impl Compiled {
    fn new(Watch { label, patterns, except, spares_people }: Watch) -> anyhow::Result<Self> {
        Ok(Self { label, patterns: Patterns::new(&patterns)?, except: Patterns::new(&except)?, spares_people })
    }

    fn hit(&self, changes: &[Difference], peoples: &BTreeSet<PathBuf>) -> Option<Hit> {
        let Self { label, patterns, except, spares_people } = self;
        let changes = changes.iter().filter(|it| !spares_people || !peoples.contains(&it.path));
        let found: Vec<_> = changes.filter(|it| patterns.covers(it) && !except.matches(&it.path)).collect();
        let mut digest = Hasher::default();
        let files = found.iter().flat_map(|it| [it.path.as_os_str().as_bytes(), it.mode.as_bytes(), it.id.as_bytes()]);
        for field in [label.as_bytes()].into_iter().chain(files) {
            digest.update(field);
            digest.update(b"\0");
        }
        (!found.is_empty()).then(|| Hit {
            label: label.clone(),
            paths: found.iter().take(NAMED).map(|it| it.path.display().to_string()).collect(),
            count: found.len() as u32,
            written: found.iter().filter(|it| it.has_contents() && patterns.matches(&it.path)).count() as u32,
            digest: digest.finish(),
        })
    }
}
