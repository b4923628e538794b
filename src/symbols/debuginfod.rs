//! Fetches binaries and debug files by build-id, into the cache that gdb and elfutils share.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, io};

use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use super::elf_file::ElfFile;
use crate::base::units::hex;
use crate::base::{Finding, cancel};

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
/// A download may take this many times as long as the server took to begin it.
const DOWNLOAD_TIMEOUTS: u32 = 60;
const CHUNK: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Artifact {
    Executable,
    DebugInfo,
}

struct Server {
    url: String,
    /// A server that has failed once is not asked again.
    failure: OnceLock<String>,
}

pub struct Debuginfod {
    servers: Vec<Server>,
    cache: PathBuf,
    agent: Agent,
}

impl Debuginfod {
    pub fn from_environment() -> Debuginfod {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let urls = variable("DEBUGINFOD_URLS").unwrap_or_default();
        let urls = urls.split_whitespace().filter(|url| url.starts_with("http"));
        let server =
            |url: &str| Server { url: url.trim_end_matches('/').into(), failure: OnceLock::new() };
        let caches = variable("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .unwrap_or_else(|| env::home_dir().unwrap_or_else(env::temp_dir).join(".cache"));
        let seconds = variable("DEBUGINFOD_TIMEOUT").and_then(|text| text.parse::<u16>().ok());
        let timeout = Duration::from_secs(
            seconds.filter(|s| *s > 0).map_or(DEFAULT_TIMEOUT_SECONDS, u64::from),
        );
        // The system's authorities, as in gdb: a company's server often has its own.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(timeout))
            .timeout_recv_response(Some(timeout))
            .timeout_recv_body(Some(timeout * DOWNLOAD_TIMEOUTS));
        Debuginfod {
            servers: urls.map(server).collect(),
            cache: variable("DEBUGINFOD_CACHE_PATH")
                .map_or_else(|| caches.join("debuginfod_client"), PathBuf::from),
            agent: config.build().into(),
        }
    }

    pub fn fetch(&self, build_id: &[u8], artifact: Artifact) -> Option<PathBuf> {
        let name = match artifact {
            Artifact::Executable => "executable",
            Artifact::DebugInfo => "debuginfo",
        };
        let path = self.cache.join(hex(build_id)).join(name);
        if is_build(&path, build_id) {
            return Some(path);
        }
        for server in self.servers.iter().filter(|server| server.failure.get().is_none()) {
            let url = format!("{}/buildid/{}/{name}", server.url, hex(build_id));
            match self.download(&url, build_id, &path) {
                Ok(()) => return Some(path),
                Err(ureq::Error::StatusCode(404)) => {}
                Err(cause) => drop(server.failure.set(cause.to_string())),
            }
        }
        None
    }

    fn download(&self, url: &str, build_id: &[u8], path: &Path) -> Result<(), ureq::Error> {
        let mut body = self.agent.get(url).call()?.into_body().into_reader();
        let folder = path.parent().unwrap_or(&self.cache);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        while io::copy(&mut io::Read::take(&mut body, CHUNK), &mut file)? > 0 {
            cancel::check().map_err(io::Error::other)?;
        }
        if !is_build(file.path(), build_id) {
            return Err(io::Error::other("it sent a file of another build").into());
        }
        file.persist(path).map_err(io::Error::from)?;
        Ok(())
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.servers.iter().filter_map(|Server { url, failure }| {
            let cause = failure.get()?;
            Some(Finding::Warning(format!("nothing more is fetched from {url}: {cause}")))
        })
    }
}

fn is_build(path: &Path, build_id: &[u8]) -> bool {
    ElfFile::open(path).is_some_and(|file| file.build_id() == Some(build_id))
}
