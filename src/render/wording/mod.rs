//! Typed results in words. The analyses decide what is said, and this only how.

mod blocks;
mod data_frames;
mod devices;
mod diff;
mod families;
mod findings;
mod free_memory;
mod history;
mod languages;
mod leads;
mod leaks;
mod paths;
mod places;
mod tables;
mod values;
mod warnings;
mod watch;
mod why;

pub use blocks::{annotation, description, evidence, signature_source, status};
pub use data_frames::frame;
pub use devices::{device_conclusion, device_description, device_status};
pub use diff::{step_causes, step_conclusion, trend, verdict};
pub use families::{
    absentee, cgroup, copied_caption, copied_place, family_conclusion, family_gaps, family_part,
    main_copy_cause, member, pids, spokesman, unseen_children,
};
pub use findings::{Advice, advice, doubt};
pub use history::{gauge, headline, layer};
pub use languages::setup;
pub use leads::{change_of_length, guess, heaviest, lead, sample, with_facts};
pub use places::{greeting, location, owner, process, redirected};
pub use tables::{buffer_place, heading, remarks, site};
pub use warnings::{capture_warnings, caveat, caveats, corruption, mismatch, notice, unchecked};
pub use watch::{duration, outlook};
pub use why::{conclusion, identity, part_name, typed_share};
