//! Every threshold by which retainers are chosen. docs/reports.md gives the rules in words.
//!
//! "Growth" is the change between two cores. With one core, all that is held counts as growth.

use crate::base::Change;

// Which branches get a row.

/// Less is no row, and neither is less than this part of all growth.
const SMALLEST_ROW: i64 = 256;
const SMALLEST_SHARE: i64 = 100_000;
/// A part is notable from this share of its holder, or from that of all growth.
const SHARE_OF_HOLDER: i64 = 10;
const SHARE_OF_ALL: i64 = 100;
/// A holder is split if its notable parts have this share of it.
const SHARE_EXPLAINED: i64 = 2;
/// One member stands for its branch if it lacks no more than this share of the growth.
const NEARLY_ALL: i64 = 10;
/// A field of every element stands for their container if it lacks no more than this share.
const MOST: i64 = 4;
/// A container has kept its members if it gained no more than this share of them.
const FEW_GAINED: u64 = 16;

pub fn is_worth_a_row(bytes: i64, all: i64) -> bool {
    bytes >= SMALLEST_ROW.max(all / SMALLEST_SHARE)
}

/// Whether a holder's parts get rows in its place.
pub fn is_split(holder: i64, parts: impl Iterator<Item = i64>, all: i64) -> bool {
    let notable = (holder / SHARE_OF_HOLDER).min(all / SHARE_OF_ALL);
    parts.filter(|part| *part >= notable).fold(0, i64::saturating_add) >= holder / SHARE_EXPLAINED
}

/// Whether what its parts leave of a holder gets a row too.
pub fn is_notable_rest(rest: i64, holder: i64, all: i64) -> bool {
    rest >= (holder / SHARE_OF_HOLDER).max(all / SHARE_OF_ALL)
}

pub fn is_nearly_all(part: i64, whole: i64) -> bool {
    part >= whole - whole / NEARLY_ALL
}

pub fn is_most(part: i64, whole: i64) -> bool {
    part >= whole - whole / MOST
}

pub fn kept_its_members(before: u64, after: u64) -> bool {
    after.saturating_sub(before) <= before / FEW_GAINED
}

/// A row's amount, and the bytes in it that others hold too. It is what the branch alone retains,
/// unless it shares more than that.
pub fn amount(held: Change, retained: Change) -> (Change, i64) {
    match held.bytes.saturating_sub(retained.bytes.max(0)) {
        ..=0 => (held, 0),
        shared if shared > retained.bytes => (held, shared),
        _ => (retained, 0),
    }
}

// Linked structures, whose inside gets no row.

/// A branch is one if more than this share of it lies beyond a repeat of its own step.
const SHARE_REPEATED: u64 = 3;

pub fn is_linked(repeated: u64, held: u64) -> bool {
    repeated > held / SHARE_REPEATED
}

/// How often a step must have come before, to blocks of one type, to be a link. Without types a
/// repeat may be chance, and containers of containers are common.
pub fn repeats_of_a_link(is_element: bool, is_typed: bool) -> usize {
    match (is_element, is_typed) {
        (true, _) => 3,
        (false, false) => 2,
        (false, true) => 1,
    }
}

// Moves and rivals.

/// A smaller object at a new path is more likely a new one at an old address.
pub const SMALLEST_MOVED: u64 = 16 << 10;
/// Another root is named if it leads to more than this share of what a retainer holds.
pub const SHARE_OF_A_RIVAL: u64 = 10;

// How much of the heap is looked at. These bound the time, and no small heap meets them.

pub const MOST_ROOTS: usize = 2000;
pub const MOST_BRANCHES: usize = 8000;
pub const MOST_NAMED_STEPS: usize = 40_000;
pub const DEEPEST: usize = 24;
/// How many silent steps in a row are followed, as through the nodes of a `std::map`.
pub const MOST_SILENT_STEPS: usize = 48;
/// How many of one block's types of children, and how many of its fields, get a name.
pub const MOST_TYPES: usize = 24;
pub const MOST_FIELDS: usize = 96;
/// A container with no more keys and values than this may be a record with a part for each key.
pub const FEW_ELEMENTS: usize = 64;
/// A branch is opened if one member has this many bytes, or all have this share of the heap.
pub const SMALLEST_OPENED: u64 = 4096;
const SMALLEST_OPENED_SHARE: u64 = 1000;
/// The sample for a branch that holds the whole heap. Smaller branches get their share.
const LARGEST_SAMPLE: usize = 512;
const SMALLEST_SAMPLE: usize = 8;
/// A block with so many children of one type can only be a container, and is too costly to ask for
/// names, but for that of a child with this share of it.
pub const CROWD: u64 = 100_000;
pub const SHARE_NAMED_IN_A_CROWD: u64 = 2;

pub fn is_worth_opening(largest_member: u64, held: u64, heap: u64) -> bool {
    largest_member >= SMALLEST_OPENED || held >= heap / SMALLEST_OPENED_SHARE
}

pub fn sample_size(held: u64, heap: u64) -> usize {
    ((held as f64 / heap.max(1) as f64 * LARGEST_SAMPLE as f64) as usize).max(SMALLEST_SAMPLE)
}
