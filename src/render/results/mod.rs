//! Results as users get them. Their fields are the keys of docs/json.md, which are a promise.

mod address;
mod blocks;
mod check;
mod data_frame;
mod devices;
mod diff;
mod family;
mod files;
mod process;
mod resident;
mod retainer;
mod table;
mod tree;
mod watch;
mod why;

pub use address::Address;
pub use blocks::{BlockResult, PlaceResult, WordsResult};
pub use check::CheckResult;
pub use devices::{DeviceBlockResult, DeviceResult, DeviceStepResult, DevicesResult};
pub use diff::{ChangeRow, DiffResult, StepResult};
pub use family::{FamilyResult, GroupResult};
pub use files::{CaptureResult, ErrorResult, FilesResult, TruncationResult};
pub use process::{ArenaResult, CoreResult, ModuleResult, RangeResult, StackResult, ThreadResult};
pub use resident::ResidentFigures;
pub use retainer::RetainerRow;
pub use table::{ComparisonResult, ComparisonRow, LeadResult, RowResult, TableResult, first_rows};
pub use tree::LimbResult;
pub use watch::{OutlookResult, WatchStepResult};
pub use why::WhyResult;
