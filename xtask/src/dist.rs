//! `cargo xtask dist`: the release archive, laid out as a prefix such as `/usr/local`.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ring::digest::{SHA256, digest};

use crate::binary::{Binary, output, workspace};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/moorline"),
    ("fish", "share/fish/vendor_completions.d/moorline.fish"),
    ("zsh", "share/zsh/site-functions/_moorline"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the archive and its checksum go [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    binary: Binary,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let name = format!("moorline-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let staging = tempfile::tempdir()?;
    lay_out(&args.binary.get()?, &staging.path().join(&name))?;

    let out = args.out.unwrap_or_else(|| workspace().join("target/dist"));
    let file_name = format!("{name}.tar.gz");
    let archive = place(&out, &file_name)?;
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--numeric-owner", "--file"]).arg(&archive);
    output(tar.arg("--directory").arg(staging.path()).arg(&name))?;

    let checksum = hex::encode(digest(&SHA256, &fs::read(&archive)?));
    fs::write(out.join(format!("{file_name}.sha256")), format!("{checksum}  {file_name}\n"))?;
    println!("{}", archive.display());
    Ok(())
}

fn lay_out(binary: &Path, prefix: &Path) -> Result<()> {
    fs::copy(binary, place(prefix, "bin/moorline")?)?;
    symlink("moorline", prefix.join("bin/kubectl-moorline"))?;
    for (shell, path) in COMPLETIONS {
        fs::write(place(prefix, path)?, output(Command::new(binary).args(["completions", shell]))?)?;
    }
    for name in ["LICENSE", "README.md"] {
        let copy = place(&prefix.join("share/doc/moorline"), name)?;
        fs::copy(workspace().join(name), copy).with_context(|| format!("cannot copy {name}"))?;
    }
    let manuals = prefix.join("share/man/man1");
    fs::create_dir_all(&manuals)?;
    Ok(clap_mangen::generate_to(moorline::command(), manuals)?)
}

/// The path of a file that is about to be written, with its directories made.
fn place(root: &Path, relative: &str) -> Result<PathBuf> {
    let path = root.join(relative);
    fs::create_dir_all(path.parent().unwrap_or(root))?;
    Ok(path)
}
