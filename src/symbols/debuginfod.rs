//! Fetches binaries and debug files by build-id, into the cache that gdb and elfutils share.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, io};

use percent_encoding::percent_decode_str;
use rustls::crypto::ring;
use ureq::Agent;
use ureq::http::{HeaderName, HeaderValue};
use ureq::tls::{RootCerts, TlsConfig};

use super::elf_file::ElfFile;
use crate::base::output::{Draft, FOR_OWNER};
use crate::base::units::hex;
use crate::base::{Caveat, Context};

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
/// A download may take this many times as long as the server took to begin it.
const DOWNLOAD_TIMEOUTS: u32 = 60;
const CHUNK: u64 = 1 << 20;
const NOT_FOUND: u16 = 404;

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
    headers: Headers,
    context: Context,
}

/// What `DEBUGINFOD_HEADERS_FILE` adds to each request.
#[derive(Default)]
struct Headers {
    valid: Vec<(HeaderName, HeaderValue)>,
    /// They never quote the file, which holds secrets.
    problems: Vec<String>,
}

impl Headers {
    fn read(path: &Path) -> Headers {
        let (mut headers, name) = (Headers::default(), path.display());
        let bytes = fs::read(path).unwrap_or_else(|cause| {
            headers.problems.push(format!("cannot read DEBUGINFOD_HEADERS_FILE {name}: {cause}"));
            Vec::new()
        });
        let lines = (1..).zip(bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii));
        for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
            match parse_header(line) {
                Some(header) => headers.valid.push(header),
                None => headers
                    .problems
                    .push(format!("line {number} of {name} is not `Name: value`, and is not sent")),
            }
        }
        headers
    }
}

fn parse_header(line: &[u8]) -> Option<(HeaderName, HeaderValue)> {
    let colon = memchr::memchr(b':', line)?;
    let value = Some(line[colon + 1..].trim_ascii()).filter(|value| !value.is_empty())?;
    Some((HeaderName::from_bytes(&line[..colon]).ok()?, HeaderValue::from_bytes(value).ok()?))
}

impl Server {
    /// The folder that a `file://` URL names.
    fn folder(&self) -> Option<PathBuf> {
        let path = self.url.strip_prefix("file:")?;
        let path = path.strip_prefix("//localhost").unwrap_or(path);
        Some(OsString::from_vec(percent_decode_str(path).chain([b'/']).collect()).into())
    }
}

impl Debuginfod {
    pub fn from_environment(context: Context) -> Debuginfod {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let urls = variable("DEBUGINFOD_URLS").unwrap_or_default();
        let urls = urls
            .split_whitespace()
            .filter(|url| url.starts_with("http") || url.starts_with("file:"));
        let server =
            |url: &str| Server { url: url.trim_end_matches('/').into(), failure: OnceLock::new() };
        let caches = variable("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .unwrap_or_else(|| env::home_dir().unwrap_or_else(env::temp_dir).join(".cache"));
        let seconds = variable("DEBUGINFOD_TIMEOUT").and_then(|text| text.parse::<u16>().ok());
        let timeout = Duration::from_secs(
            seconds.filter(|s| *s > 0).map_or(DEFAULT_TIMEOUT_SECONDS, u64::from),
        );
        #[expect(deprecated, reason = "it lacks post-quantum algorithms, but aws-lc builds slowly")]
        let provider = ring::default_provider();
        // The system's authorities, as in gdb: a company's server often has its own.
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider.into());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(timeout))
            .timeout_recv_response(Some(timeout))
            .timeout_recv_body(Some(timeout * DOWNLOAD_TIMEOUTS));
        Debuginfod {
            context,
            servers: urls.map(server).collect(),
            cache: variable("DEBUGINFOD_CACHE_PATH")
                .map_or_else(|| caches.join("debuginfod_client"), PathBuf::from),
            agent: config.build().into(),
            headers: variable("DEBUGINFOD_HEADERS_FILE")
                .map_or_else(Headers::default, |path| Headers::read(path.as_ref())),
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
            let route = format!("buildid/{}/{name}", hex(build_id));
            let found = match server.folder() {
                Some(folder) => look_in(&folder, &route, build_id),
                None => self.download(&format!("{}/{route}", server.url), build_id, &path),
            };
            match found {
                Ok(found) => return Some(found),
                Err(ureq::Error::StatusCode(NOT_FOUND)) => {}
                Err(cause) => drop(server.failure.set(cause.to_string())),
            }
        }
        None
    }

    fn download(&self, url: &str, build_id: &[u8], path: &Path) -> Result<PathBuf, ureq::Error> {
        let headers = self.headers.valid.iter();
        let request =
            headers.fold(self.agent.get(url), |request, (name, value)| request.header(name, value));
        let mut body = request.call()?.into_body().into_reader();
        let mut draft =
            Draft::create_ahead_of_folders(path, FOR_OWNER).map_err(io::Error::other)?;
        while io::copy(&mut io::Read::take(&mut body, CHUNK), &mut draft.file)? > 0 {
            self.context.check().map_err(io::Error::other)?;
        }
        require_build(&draft.present_path(), build_id)?;
        draft.finish().map_err(io::Error::other)?;
        Ok(path.to_owned())
    }

    pub fn caveats(&self) -> impl Iterator<Item = Caveat> {
        let failures = self.servers.iter().filter_map(|Server { url, failure }| {
            Some(format!("nothing more is fetched from {url}: {}", failure.get()?))
        });
        self.headers.problems.iter().cloned().chain(failures).map(Caveat::Warning)
    }
}

/// A folder's files are used where they are.
fn look_in(folder: &Path, route: &str, build_id: &[u8]) -> Result<PathBuf, ureq::Error> {
    folder.metadata()?;
    let path = folder.join(route);
    if !path.try_exists()? {
        return Err(ureq::Error::StatusCode(NOT_FOUND));
    }
    require_build(&path, build_id)?;
    Ok(path)
}

fn require_build(path: &Path, build_id: &[u8]) -> io::Result<()> {
    is_build(path, build_id)
        .then_some(())
        .ok_or_else(|| io::Error::other("it sent a file of another build"))
}

fn is_build(path: &Path, build_id: &[u8]) -> bool {
    ElfFile::open(path).is_some_and(|file| file.build_id() == Some(build_id))
}
