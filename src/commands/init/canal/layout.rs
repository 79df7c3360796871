//! Finds Canal's files under the directories that the user has named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub const INSTANCE: &str = "instance.properties";
pub const SERVER: &str = "canal.properties";
pub const ADAPTER: &str = "application.yml";
/// The adapter has a directory of mappings for each kind of target.
pub const SEARCH_TARGETS: [&str; 4] = ["es", "es6", "es7", "es8"];

/// The `conf` directories. One may be both the server's and an adapter's.
pub struct Layout {
    pub server: Option<PathBuf>,
    pub adapters: Vec<PathBuf>,
}

impl Layout {
    /// Each directory is a `conf`, its parent, or the parent of several installations.
    pub fn find(directories: &[PathBuf]) -> Result<Layout> {
        let (mut servers, mut adapters) = (BTreeSet::new(), BTreeSet::new());
        for directory in directories {
            let shown = directory.display();
            let top = directory.canonicalize().with_context(|| format!("cannot read {shown}"))?;
            let below = entries(&top).with_context(|| format!("cannot read {shown}"))?;
            let deeper = Vec::from_iter(below.iter().map(|child| child.join("conf")));
            let places = Vec::from_iter([top].into_iter().chain(below).chain(deeper));
            let of_server = Vec::from_iter(places.iter().filter(|place| is_server(place)).cloned());
            let of_adapter = Vec::from_iter(places.into_iter().filter(|place| is_adapter(place)));
            ensure!(
                !of_server.is_empty() || !of_adapter.is_empty(),
                "{shown} has no {SERVER}, no NAME/{INSTANCE} and no adapter's mappings. Name the `conf` \
                 directory of Canal or of its adapter"
            );
            servers.extend(of_server);
            adapters.extend(of_adapter);
        }
        let server = servers.pop_first();
        if let Some((one, other)) = server.as_ref().zip(servers.first()) {
            let (one, other) = (one.display(), other.display());
            bail!("{one} and {other} are two Canal servers' directories; name one of them");
        }
        Ok(Layout { server, adapters: adapters.into_iter().collect() })
    }
}

/// A container often has only its instances' directories outside it.
fn is_server(directory: &Path) -> bool {
    directory.join(SERVER).is_file()
        || entries(directory)
            .is_ok_and(|all| all.iter().any(|entry| entry.join(INSTANCE).is_file()))
}

fn is_adapter(directory: &Path) -> bool {
    let has_target = |name: &&str| !mappings_in(&directory.join(name)).is_empty();
    SEARCH_TARGETS.iter().any(has_target)
        || read_text(&directory.join(ADAPTER)).is_ok_and(|text| text.contains("canalAdapters"))
}

/// The YAML files of a directory, if it is one.
pub fn mappings_in(directory: &Path) -> Vec<PathBuf> {
    let mut files = entries(directory).unwrap_or_default();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "yml"));
    files
}

/// Lists them in the order of their names, without hidden ones such as those that macOS and Kubernetes add.
pub fn entries(directory: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths = directory.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| !name_of(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Comments are often in GBK, so bytes that are not UTF-8 are refused only in a value that is used.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
