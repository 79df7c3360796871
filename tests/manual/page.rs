//! A Markdown page, split into its prose and its blocks of code.

use std::path::{Path, PathBuf};

use regex::Regex;

pub struct Page {
    /// The path from the root of the repository.
    pub name: String,
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub language: String,
    pub code: String,
    /// The heading under which it stands.
    pub section: String,
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// What the first group of `pattern` takes, at each match.
pub fn captured<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

impl Page {
    /// The README, the changelog and every page under `docs/`.
    pub fn all() -> Vec<Page> {
        let files = std::fs::read_dir(root().join("docs")).unwrap();
        let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
        let names = names.chain(["README.md", "CHANGELOG.md"].map(String::from));
        names.filter(|name| name.ends_with(".md")).map(|name| Page::read(&name)).collect()
    }

    pub fn read(name: &str) -> Page {
        let text = std::fs::read_to_string(root().join(name)).unwrap();
        let mut page = Page { name: name.to_owned(), prose: String::new(), blocks: Vec::new() };
        let (mut lines, mut section) = (text.lines(), "");
        while let Some(line) = lines.next() {
            if let Some(language) = line.trim().strip_prefix("```") {
                let code = Vec::from_iter(lines.by_ref().take_while(|line| line.trim() != "```"));
                let (language, section) = (language.to_owned(), section.to_owned());
                page.blocks.push(Block { language, code: code.join("\n"), section });
                continue;
            }
            if line.starts_with('#') {
                section = line.trim_start_matches(['#', ' ']);
            }
            page.prose.extend([line, "\n"]);
        }
        page
    }

    pub fn path(&self) -> PathBuf {
        root().join(&self.name)
    }

    pub fn code<'a>(&'a self, language: &'a str) -> impl Iterator<Item = &'a str> {
        let chosen = self.blocks.iter().filter(move |block| block.language == language);
        chosen.map(|block| block.code.as_str())
    }
}
