//! A file that replaces its destination in one step, once all of it is on the disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::{Builder, TempPath};

use super::unwritable;
use crate::read::{is_part, is_picture};
use crate::{Error, Result};

/// A file being written. Unless it is committed, its destination is left as it was.
pub struct AtomicFile {
    file: File,
    destination: PathBuf,
    draft: Draft,
    /// The destination as the user spelled it.
    name: String,
}

enum Draft {
    /// In the destination's folder but with no name, so that not even a kill leaves anything behind.
    #[cfg(target_os = "linux")]
    Anonymous,
    Named(TempPath),
    /// The destination is a device or a pipe, which cannot be replaced and is written directly.
    None,
}

impl AtomicFile {
    /// Starts a file that will be `path`.
    pub fn create(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        Self::start(path, name.clone()).map_err(|cause| unwritable(&name, cause))
    }

    fn start(path: &Path, name: String) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|about| !about.is_file()) || path.file_name().is_none() {
            let file = File::options().write(true).open(path)?;
            return Ok(Self { file, destination: path.into(), draft: Draft::None, name });
        }
        // A link stays a link, and the file that it leads to is replaced.
        let destination = end_of_links(path)?;
        let (file, draft) = draft_in(folder_of(&destination))?;
        if let Some(permissions) = existing.map(|about| about.permissions()) {
            if permissions.readonly() {
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
            }
            file.set_permissions(permissions)?;
        }
        Ok(Self { file, destination, draft, name })
    }

    /// Puts the file in its place.
    pub fn commit(self) -> Result<()> {
        let name = self.name.clone();
        self.replace().map_err(|cause| unwritable(&name, cause))
    }

    fn replace(self) -> io::Result<()> {
        if matches!(self.draft, Draft::None) {
            return Ok(());
        }
        self.file.sync_all()?;
        let folder = folder_of(&self.destination);
        let named = match self.draft {
            #[cfg(target_os = "linux")]
            Draft::Anonymous => {
                use rustix::fs::{AtFlags, CWD, linkat};
                // A link cannot replace a file, so the finished draft has a name of its own for an instant.
                let link = |name: &Path| {
                    Ok(linkat(CWD, descriptor_path(&self.file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
                };
                drafts().make_in(folder, link)?.into_temp_path()
            }
            Draft::Named(named) => named,
            Draft::None => return Ok(()),
        };
        drop(self.file);
        named.persist(&self.destination)?;
        // This makes the new name last through a power cut. Not every system can, and the file is whole anyway.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Where `path` leads, whether or not a file is there yet.
fn end_of_links(path: &Path) -> io::Result<PathBuf> {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path = folder_of(&path).join(target);
    }
    Err(io::Error::other("its links go round in a circle"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn drafts() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".igmc-").suffix(".tmp");
    builder
}

#[cfg(target_os = "linux")]
fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}

fn draft_in(folder: &Path) -> io::Result<(File, Draft)> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{Mode, OFlags, open};
        let anonymous =
            open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from_raw_mode(0o666));
        if let Some(file) = anonymous.ok().map(File::from).filter(|file| descriptor_path(file).exists()) {
            return Ok((file, Draft::Anonymous));
        }
    }
    // Created as any other file is, so that it has the usual permissions.
    let (file, name) = drafts().make_in(folder, |name| File::create_new(name))?.into_parts();
    Ok((file, Draft::Named(name)))
}

/// Writes `bytes` to `path`, all or nothing.
pub fn atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes).map_err(|cause| unwritable(&file.name, cause))?;
    file.commit()
}

/// Fails if `output` is one of the `inputs` under any name, or cannot be written. Call it before long work.
pub fn check_output<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    // Opening a named pipe would wait for its other end.
    if fs::metadata(output).is_ok_and(|about| !about.is_file() && !about.is_dir()) {
        return Ok(());
    }
    if let (Ok(existing), Ok(resolved)) = (Handle::from_path(output), fs::canonicalize(output)) {
        let is_input = |input: &Path| match input {
            _ if input == Path::new("-") => Handle::stdin().is_ok_and(|input| input == existing),
            _ if input.is_dir() => fs::canonicalize(input).is_ok_and(|folder| {
                (is_picture(output) && resolved.starts_with(&folder)) || is_part(&folder, &resolved)
            }),
            _ => input.is_file() && Handle::from_path(input).is_ok_and(|input| input == existing),
        };
        if inputs.into_iter().any(is_input) {
            return Err(Error::Setting(format!(
                "{} is also an input; write to another file",
                output.display()
            )));
        }
    }
    AtomicFile::create(output).map(drop)
}
