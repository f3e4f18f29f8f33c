//! A folder of chains, from which a run of Algorithm 2 goes on after a stop.
//!
//! Each chain is a file: a magic number, a checksum of the rest, the identity of the data, and the chain as
//! MessagePack. A file is replaced in one step, so a kill at any moment leaves every file whole.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::data::Features;
use crate::read::unreadable;
use crate::retrain::{Chain, Run};
use crate::write::{self, unwritable};
use crate::{Error, Model, Result, memory};

const MAGIC: &[u8; 8] = b"\x89IGMCch1";
const EXTENSION: &str = "chain";
/// Quick trainings would spend their time waiting for the disk, so unfinished chains are saved no more often.
const PAUSE: Duration = Duration::from_millis(200);

/// The saved chains of one run. Several processes may share the folder if they run different chains.
pub struct Checkpoint {
    folder: PathBuf,
    identity: u64,
    run: Run,
    last_saved: Mutex<Instant>,
}

/// The identity of a run's inputs: the model with its training data, the queries, and the learner's name.
pub fn identity(model: &Model, queries: &Features, learner: &str) -> u64 {
    let mut hash = Xxh3::new();
    match &model.unsaved.older_file {
        Some(bytes) => hash.update(bytes),
        None => hash.update(&model.to_bytes()),
    }
    hash.update(learner.as_bytes());
    queries.values().iter().for_each(|value| hash.update(&value.to_le_bytes()));
    queries.codes().for_each(|code| hash.update(&code.to_le_bytes()));
    hash.digest()
}

impl Checkpoint {
    /// Opens or creates `folder`. `identity` stands for all that the chains depend on besides `run`.
    pub fn open(folder: &Path, identity: u64, run: &Run) -> Result<Self> {
        fs::create_dir_all(folder).map_err(|cause| unwritable(&folder.display().to_string(), cause))?;
        let checkpoint =
            Self { folder: folder.into(), identity, run: *run, last_saved: Instant::now().into() };
        write::check_output(&checkpoint.path(0), []).map(|()| checkpoint)
    }

    fn path(&self, index: usize) -> PathBuf {
        self.folder.join(format!("{index:06}.{EXTENSION}"))
    }

    /// The chains so far. Fails if any is damaged or belongs to another run.
    pub fn chains(&self) -> Result<Vec<Chain>> {
        let failed = |path: &Path, cause| unreadable(&path.display().to_string(), cause);
        let mut chains = Vec::new();
        for entry in fs::read_dir(&self.folder).map_err(|cause| failed(&self.folder, cause))? {
            let path = entry.map_err(|cause| failed(&self.folder, cause))?.path();
            let index = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            if index.is_some_and(|index| path == self.path(index)) {
                let (name, about) = (path.display().to_string(), fs::metadata(&path));
                memory::ensure(about.map_err(|cause| failed(&path, cause))?.len() as usize, &name)?;
                let bytes = fs::read(&path).map_err(|cause| failed(&path, cause))?;
                chains.push(parse(&name, &bytes, self.identity, &self.run)?);
            }
        }
        Ok(chains)
    }

    /// Saves a chain if it is finished, or if nothing has been saved for a moment.
    pub fn save(&self, chain: &Chain) -> Result<()> {
        if let Ok(mut last) = self.last_saved.lock() {
            if !chain.is_finished() && last.elapsed() < PAUSE {
                return Ok(());
            }
            *last = Instant::now();
        }
        write::atomically(&self.path(chain.index()), &to_bytes(chain, self.identity))
    }
}

/// The bytes of a chain's file.
pub fn to_bytes(chain: &Chain, identity: u64) -> Vec<u8> {
    let chain = rmp_serde::to_vec_named(chain).expect("a chain can be written to memory");
    let content = [&identity.to_le_bytes()[..], &chain].concat();
    [MAGIC, &xxh3_64(&content).to_le_bytes()[..], &content].concat()
}

/// The chain in the `bytes` of the file called `name`, if it belongs to this identity and run.
pub fn parse(name: &str, bytes: &[u8], identity: u64, run: &Run) -> Result<Chain> {
    let damaged = || Error::Data(format!("{name} is damaged; delete it, and that chain will be run again"));
    let foreign = |what: &str| {
        Error::Data(format!("{name} is a checkpoint from {what}; repeat that run, or give another folder"))
    };
    let (checksum, content) =
        bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
    let checked = (u64::from_le_bytes(*checksum) == xxh3_64(content)).then_some(content);
    let (saved_identity, chain) = checked.and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
    if u64::from_le_bytes(*saved_identity) != identity {
        return Err(foreign("another model, learner or set of queries"));
    }
    let mut decoder = rmp_serde::Deserializer::from_read_ref(chain);
    decoder.set_max_depth(16);
    let chain: Chain = serde::Deserialize::deserialize(&mut decoder).map_err(|_| damaged())?;
    if chain.run() != run {
        let saved = chain.run().settings();
        let together = if saved.together { ", together" } else { "" };
        return Err(foreign(&format!(
            "other settings ({} chains, depth {}, seed {}{together})",
            saved.chains, saved.depth, saved.seed
        )));
    }
    chain.check(run).map_err(|_| damaged()).map(|()| chain)
}
