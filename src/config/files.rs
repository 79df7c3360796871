//! Reads the config, and the files of certificates and secrets.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The certificates, in PEM, that sign those of each server.
pub struct Authorities {
    pub database: Option<String>,
    pub amqp: Option<String>,
    pub elasticsearch: Option<String>,
    pub redis: Option<String>,
}

pub fn read_ca(key: &str, path: &Option<PathBuf>) -> Result<Option<String>> {
    let Some(path) = path else { return Ok(None) };
    let file = path.display();
    let pem = read_text(path).with_context(|| format!("cannot read `{key}` {file}"))?;
    ensure!(
        pem.contains("-----BEGIN CERTIFICATE-----"),
        "`{key}` {file} holds no certificate in PEM format"
    );
    Ok(Some(pem))
}

/// Follows a byte order mark, which Notepad and PowerShell's `>` both write.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "it is not UTF-8 text; save it as UTF-8");
    // Line ends inside a multi-line expression would otherwise reach its result.
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
