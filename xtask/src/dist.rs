//! `cargo xtask dist`: the release archive, laid out as a prefix such as `/usr/local`.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap_complete::Shell;
use flate2::{Compression, write::GzEncoder};
use ring::digest::{SHA256, digest};
use walkdir::WalkDir;

use crate::binary::{Binary, workspace};

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/moorline"),
    (Shell::Fish, "share/fish/vendor_completions.d/moorline.fish"),
    (Shell::Zsh, "share/zsh/site-functions/_moorline"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the archive and its checksum go [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// The target to build for, or that --binary was built for [default: this machine]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    #[command(flatten)]
    binary: Binary,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let target = args.target.as_deref();
    let name = format!("moorline-{}-{}", env!("CARGO_PKG_VERSION"), platform(target)?);
    let staging = tempfile::tempdir()?;
    lay_out(&args.binary.get_for(target)?, &staging.path().join(&name))?;

    let out = args.out.unwrap_or_else(|| workspace().join("target/dist"));
    let file_name = format!("{name}.tar.gz");
    let archive = place(&out, &file_name)?;
    let bytes = pack(staging.path())?;
    fs::write(&archive, &bytes).with_context(|| format!("cannot write {}", archive.display()))?;

    let checksum = hex::encode(digest(&SHA256, &bytes));
    fs::write(out.join(format!("{file_name}.sha256")), format!("{checksum}  {file_name}\n"))?;
    println!("{}", archive.display());
    Ok(())
}

/// The end of the archive's name, which scripts that download a release rely on.
fn platform(target: Option<&str>) -> Result<String> {
    let Some(target) = target else {
        let library = if cfg!(target_env = "musl") { "-musl" } else { "" };
        return Ok(format!("{ARCH}-{OS}{library}"));
    };
    Ok(match target.split_once('-') {
        Some((arch, "unknown-linux-gnu")) => format!("{arch}-linux"),
        Some((arch, "unknown-linux-musl")) => format!("{arch}-linux-musl"),
        Some((arch, "apple-darwin")) => format!("{arch}-macos"),
        _ => bail!(
            "there is no archive for {target}; name ARCH-unknown-linux-gnu, ARCH-unknown-linux-musl or \
             ARCH-apple-darwin"
        ),
    })
}

/// It never runs the binary, which may be for another machine.
fn lay_out(binary: &Path, prefix: &Path) -> Result<()> {
    fs::copy(binary, place(prefix, "bin/moorline")?)?;
    symlink("moorline", prefix.join("bin/kubectl-moorline"))?;
    for (shell, path) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut moorline::command(), "moorline", &mut script);
        fs::write(place(prefix, path)?, script)?;
    }
    for name in ["LICENSE", "README.md"] {
        let copy = place(&prefix.join("share/doc/moorline"), name)?;
        fs::copy(workspace().join(name), copy).with_context(|| format!("cannot copy {name}"))?;
    }
    let manuals = prefix.join("share/man/man1");
    fs::create_dir_all(&manuals)?;
    Ok(clap_mangen::generate_to(moorline::command(), manuals)?)
}

/// What is in `root`, as a `.tar.gz`. The same files give the same bytes, whoever packs them and when.
fn pack(root: &Path) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.follow_symlinks(false);
    archive.sparse(false);
    for entry in WalkDir::new(root).min_depth(1).sort_by_file_name() {
        let path = entry?.into_path();
        archive.append_path_with_name(&path, path.strip_prefix(root)?)?;
    }
    Ok(archive.into_inner()?.finish()?)
}

/// The path of a file that is about to be written, with its directories made.
fn place(root: &Path, relative: &str) -> Result<PathBuf> {
    let path = root.join(relative);
    fs::create_dir_all(path.parent().unwrap_or(root))?;
    Ok(path)
}
