//! Finds secrets in a task's commits: in any file, name or message of theirs, and in their LFS objects.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsString,
    io::{self, Read},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use longshore_proto::v1::FailureKind;
use longshore_runtime::{
    digest::MAX_ARTIFACT_BYTES,
    mask::{self, Masks},
};

use crate::{
    disk::blocking,
    fault::Fault,
    git::{Commit, Difference, Objects, Replacement, Stamp, Store, lfs},
    worktree::Folder,
};

const MOST_NAMED: usize = 10;

type Names = BTreeSet<String>;

pub struct Search<'a> {
    pub store: &'a Store,
    pub base: &'a Commit,
    /// The base, and perhaps the tip of the task's branch. What they hold is on the remote, and stays as it is.
    pub published: Vec<&'a Commit>,
    pub head: &'a Commit,
    /// Git directories that may have its LFS objects.
    pub places: Vec<PathBuf>,
}

pub struct Exposure {
    /// Those whose values are anywhere in the commits.
    secrets: Names,
    /// The files at the head that hold a secret, or still have the marker that stands for one.
    files: Vec<(Difference, Found)>,
    /// Of `secrets`.
    masks: Masks,
}

#[derive(Clone, Default)]
struct Found {
    secrets: Names,
    markers: Names,
    in_lfs: bool,
}

/// Unlike the one in logs, which an agent may well quote.
fn marker(secret: &str) -> String {
    format!("[secret {secret} removed by Longshore]")
}

impl Search<'_> {
    /// A secret that a published commit has in a file which the task changes, or in a name beside one, is on the remote already,
    /// and does not count.
    pub async fn run(&self, known: &Masks) -> anyhow::Result<Option<Exposure>> {
        if known.is_empty() || self.published.contains(&self.head) {
            return Ok(None);
        }
        let finder = Arc::new(Finder::new(known, self.places.clone())?);
        let mut found = finder.in_objects(self.store.new_objects(&self.published, self.head).await?).await?;
        if found.is_empty() {
            return Ok(None);
        }
        for published in &self.published {
            let differences = self.store.compare(published, self.head).await?;
            let trees = self.store.replaced_trees(published, self.head).await?;
            let blobs = differences.iter().filter_map(|it| it.before.as_deref());
            let before = self.store.objects(blobs.chain(trees.iter().map(String::as_str))).await?;
            for old in finder.in_objects(before).await?.into_values() {
                found.values_mut().for_each(|new| new.forget(&old));
            }
        }

        let secrets: Names = found.values().flat_map(|found| found.secrets.clone()).collect();
        let mut files = Vec::new();
        for difference in self.store.compare(self.base, self.head).await? {
            let Some(id) = &difference.after else { continue };
            let mut own = found.get(id).cloned().unwrap_or_default();
            finder.add(difference.path.as_os_str().as_bytes(), &mut own)?;
            own.secrets.retain(|name| secrets.contains(name));
            files.extend((!own.is_empty()).then_some((difference, own)));
        }
        let prints = known.fingerprints().iter().filter(|print| secrets.contains(&print.secret)).cloned().collect();
        let exposure = Exposure { secrets, files, masks: Masks::new(prints)? };
        Ok(Some(exposure).filter(|it| !it.secrets.is_empty() || !it.files.is_empty()))
    }

    /// The unpublished work in one commit, with a marker in each secret's place. An LFS file becomes its marker.
    pub async fn remove(&self, exposure: &Exposure, stamp: &Stamp) -> anyhow::Result<Commit> {
        if exposure.secrets.is_empty() {
            return Ok(self.head.clone());
        }
        let mut replacements = Vec::new();
        for (of, found) in &exposure.files {
            let contents = match (found.secrets.first(), &of.after) {
                (Some(secret), _) if found.in_lfs => marker(secret).into_bytes(),
                (Some(_), Some(id)) => exposure.masks.mask(self.store.blob(id).await?, marker),
                _ => continue,
            };
            replacements.push(Replacement { of, path: exposure.without_secrets(&of.path), contents });
        }
        self.store.squash(&self.published, self.head, replacements, stamp).await
    }
}

impl Exposure {
    /// Whether there is anything for an agent to repair.
    pub fn is_in_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn fault(&self) -> Fault {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for (difference, found) in self.files.iter().take(MOST_NAMED) {
            for name in found.secrets.union(&found.markers) {
                places.entry(name).or_default().push(format!("{:?}", self.without_secrets(&difference.path)));
            }
        }
        let each: Vec<_> = places.iter().map(|(name, paths)| format!("{name} is in {}", paths.join(", "))).collect();
        let more = self.files.len().saturating_sub(MOST_NAMED);
        let more = if more > 0 { format!(", and {more} more files hold one") } else { String::new() };
        let message = match places.keys().next() {
            Some(name) => format!(
                "the secret {}{more}; a secret is never pushed, so take it out, and with it the marker {} that \
                 stands in its place, and keep the other edits",
                each.join("; the secret "),
                marker(name)
            ),
            None => format!(
                "an earlier commit or a commit message holds the secret {}; the files are fine, so change nothing \
                 and report done, and the commits become one without it",
                Vec::from_iter(self.secrets.clone()).join(", ")
            ),
        };
        Fault::new(FailureKind::SecretInWork, message)
            .hint("have the code read the secret from its surroundings; if the value is no secret, remove the secret")
    }

    fn without_secrets(&self, path: &Path) -> PathBuf {
        OsString::from_vec(self.masks.mask(path.as_os_str().as_bytes().to_vec(), marker)).into()
    }
}

impl Found {
    fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.markers.is_empty()
    }

    fn forget(&mut self, other: &Self) {
        self.secrets = &self.secrets - &other.secrets;
        self.markers = &self.markers - &other.markers;
    }
}

struct Finder {
    /// Of secrets and of their markers.
    masks: Masks,
    places: Vec<PathBuf>,
}

impl Finder {
    fn new(known: &Masks, places: Vec<PathBuf>) -> io::Result<Self> {
        let names: BTreeSet<_> = known.fingerprints().iter().map(|print| &print.secret).collect();
        let markers = names.into_iter().map(|name| mask::literal(name, &marker(name), usize::MAX, &[]));
        Ok(Self { masks: Masks::new(known.distinctive().chain(markers).collect())?, places })
    }

    /// By the ids of those in which anything is found.
    async fn in_objects(self: &Arc<Self>, objects: Objects) -> anyhow::Result<HashMap<String, Found>> {
        let finder = self.clone();
        blocking(move || {
            let mut all = HashMap::new();
            objects.each(|id, size, contents| {
                let found = finder.in_object(size, contents)?;
                all.extend((!found.is_empty()).then(|| (id.to_owned(), found)));
                Ok(())
            })?;
            Ok(all)
        })
        .await
    }

    fn in_object(&self, size: u64, contents: &mut dyn Read) -> io::Result<Found> {
        let (mut found, mut start) = (Found::default(), Vec::new());
        if size <= lfs::MAX_POINTER_BYTES as u64 {
            contents.read_to_end(&mut start)?;
        }
        if let Some(pointer) = lfs::pointer(&start, Path::new("")) {
            let path = pointer.id.path_in(Path::new(""));
            for file in self.places.iter().filter_map(|place| Folder::open(place).ok()?.file(&path).ok()) {
                self.add(file.take(pointer.size.min(MAX_ARTIFACT_BYTES)), &mut found)?;
            }
            found.in_lfs = !found.secrets.is_empty();
        }
        self.add(start.chain(contents), &mut found)?;
        Ok(found)
    }

    fn add(&self, contents: impl Read, found: &mut Found) -> io::Result<()> {
        for print in self.masks.find(contents)? {
            let is_marker = print.prefix == marker(&print.secret);
            if is_marker { &mut found.markers } else { &mut found.secrets }.insert(print.secret.clone());
        }
        Ok(())
    }
}
