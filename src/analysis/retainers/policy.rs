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
const SHARE_ENTANGLED: u64 = 20;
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

/// Whether a variable's fields share so much with each other that only the whole gets a row.
pub fn is_entangled(shared: u64, held: u64) -> bool {
    shared > held / SHARE_ENTANGLED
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

// What a row says of its inside.

/// The way down goes on for so many steps, while one part has over this share of the row.
pub const LONGEST_WAY_DOWN: usize = 8;
const SHARE_HEAVY: i64 = 2;
/// So many branches get a lead, if they have this share of the heap and this size.
pub const MOST_LEADS: usize = 64;
const SHARE_WITH_A_LEAD: u64 = 200;
const SMALLEST_WITH_A_LEAD: u64 = 64 << 10;
/// A lead rests on about so many blocks, and looks no further for them than this.
pub const WITNESSES: usize = 96;
pub const MOST_NODES_SEARCHED: usize = 8192;

pub fn is_heavy(part: i64, row: i64) -> bool {
    part > row / SHARE_HEAVY
}

pub fn is_worth_a_lead(held: u64, heap: u64) -> bool {
    held >= SMALLEST_WITH_A_LEAD.max(heap / SHARE_WITH_A_LEAD)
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

// What `why` and `diff` say of the rows.

pub const MOST_FINDINGS: usize = 2;
/// A further retainer gets a finding if it has this share of the first.
const SHARE_OF_THE_FIRST: i64 = 2;
/// A retainer's unwritten bytes are told if they are more than this share of it.
const SHARE_UNWRITTEN: i64 = 10;
/// Less than this in the whole heap is not told, nor looked for below each node.
pub const SMALLEST_UNWRITTEN: u64 = 1 << 20;
/// One retainer stands for all the live growth if it lacks no more than this share of it.
const SHARE_LEFT_UNSAID: i64 = 20;

pub fn rivals_the_first(bytes: i64, first: i64) -> bool {
    bytes >= first / SHARE_OF_THE_FIRST
}

pub fn is_much_unwritten(unwritten: i64, bytes: i64) -> bool {
    unwritten > bytes / SHARE_UNWRITTEN
}

pub fn stands_for_the_growth(bytes: i64, growth: i64) -> bool {
    bytes >= growth - growth / SHARE_LEFT_UNSAID
}

// How much of the heap is looked at. These bound the time, and no small heap meets them.

pub const MOST_ROOTS: usize = 2000;
pub const MOST_BRANCHES: usize = 8000;
pub const MOST_DUG_BRANCHES: usize = 600;
pub const MOST_NAMED_STEPS: usize = 40_000;
pub const DEEPEST: usize = 24;
/// How many silent steps in a row are followed, as through the nodes of a `std::map`.
pub const MOST_SILENT_STEPS: usize = 48;
/// How many nodes of typed lists and trees are visited for each member of a branch's sample.
pub const LINKED_NODES_FOR_A_SAMPLE: usize = 2048;
/// So many children of one type show whether an array's elements lead to them by one field.
pub const PROBED_ELEMENTS: usize = 32;
/// How many of one block's types of children, and how many of its fields, get a name.
pub const MOST_TYPES: usize = 24;
pub const MOST_FIELDS: usize = 96;
/// A container with no more keys and values than this may be a record with a part for each key.
pub const FEW_ELEMENTS: usize = 64;
/// A branch is opened if one member has this many bytes, or all have this share of the heap.
pub const SMALLEST_OPENED: u64 = 4096;
const SMALLEST_OPENED_SHARE: u64 = 1000;
/// The sample for a branch that holds the whole heap. Smaller branches get their share.
pub const LARGEST_SAMPLE: usize = 512;
const SMALLEST_SAMPLE: usize = 8;
/// A block with so many children of one type can only be a container, and is too costly to ask for
/// names, but for that of a child with this share of it.
pub const CROWD: u64 = 100_000;
pub const SHARE_NAMED_IN_A_CROWD: u64 = 2;

/// In `tree`, an element stands alone with this share of its kind, and this many times the mean.
const SHARE_OF_AN_OUTLIER: u64 = 5;
const TIMES_THE_MEAN: f64 = 1.8;

pub fn is_outlier(bytes: u64, all: u64, members: f64) -> bool {
    bytes >= all / SHARE_OF_AN_OUTLIER && bytes as f64 >= all as f64 / members * TIMES_THE_MEAN
}

pub fn is_worth_opening(largest_member: u64, held: u64, heap: u64) -> bool {
    largest_member >= SMALLEST_OPENED || held >= heap / SMALLEST_OPENED_SHARE
}

pub fn sample_size(held: u64, heap: u64) -> usize {
    ((held as f64 / heap.max(1) as f64 * LARGEST_SAMPLE as f64) as usize).max(SMALLEST_SAMPLE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_holds_from(least: i64, rule: impl Fn(i64) -> bool) {
        assert_eq!([least - 1, least, least + 1].map(rule), [false, true, true], "from {least}");
    }

    #[test]
    fn a_row_needs_256_bytes_and_a_hundred_thousandth_of_all() {
        for (all, least) in [(0, 256), (25_600_000, 256), (100_000_000, 1000)] {
            assert_holds_from(least, |bytes| is_worth_a_row(bytes, all));
        }
    }

    #[test]
    fn a_holder_is_split_if_its_notable_parts_have_half() {
        assert_holds_from(500, |part| is_split(1000, [part].into_iter(), 1000));
        assert_holds_from(200, |part| is_split(1000, [300, part].into_iter(), 1000));
    }

    #[test]
    fn a_part_is_notable_from_a_tenth_of_its_holder_or_a_hundredth_of_all() {
        for (all, least) in [(1_000_000, 100), (2000, 20)] {
            assert_holds_from(least, |part| is_split(1000, [499, part].into_iter(), all));
        }
    }

    #[test]
    fn the_rest_needs_a_tenth_of_its_holder_and_a_hundredth_of_all() {
        for (all, least) in [(1000, 100), (30_000, 300)] {
            assert_holds_from(least, |rest| is_notable_rest(rest, 1000, all));
        }
    }

    #[test]
    fn nearly_all_is_nine_tenths_and_most_is_three_quarters() {
        assert_holds_from(900, |part| is_nearly_all(part, 1000));
        assert_holds_from(750, |part| is_most(part, 1000));
    }

    #[test]
    fn a_container_may_lose_members_or_gain_a_sixteenth() {
        for (before, least) in [(1, 2), (15, 16), (16, 18), (160, 171)] {
            assert_holds_from(least, |after| !kept_its_members(before, after as u64));
        }
        assert!(kept_its_members(160, 0));
    }

    #[test]
    fn shared_bytes_count_only_if_they_exceed_the_retained() {
        let change = |bytes| Change { count: bytes / 10, bytes };
        // Held, retained; then the amount, and its shared part.
        let cases = [
            (1000, 1000, 1000, 0),
            (1000, 1200, 1000, 0),
            (1000, 600, 600, 0),
            (1000, 500, 500, 0),
            (1000, 499, 1000, 501),
            (1000, -300, 1000, 1000),
            (-100, -300, -100, 0),
        ];
        for (held, retained, bytes, shared) in cases {
            let found = amount(change(held), change(retained));
            assert_eq!(found, (change(bytes), shared), "{held} held, {retained} retained");
        }
    }

    #[test]
    fn a_branch_is_linked_if_over_a_third_repeats() {
        assert_holds_from(301, |repeated| is_linked(repeated as u64, 900));
    }

    #[test]
    fn elements_and_untyped_fields_must_repeat_more_to_be_links() {
        let cases = [(false, true, 1), (false, false, 2), (true, true, 3), (true, false, 3)];
        for (is_element, is_typed, repeats) in cases {
            assert_eq!(repeats_of_a_link(is_element, is_typed), repeats);
        }
    }

    #[test]
    fn a_further_finding_needs_half_of_the_first() {
        assert_holds_from(500, |bytes| rivals_the_first(bytes, 1000));
    }

    #[test]
    fn unwritten_bytes_are_told_if_they_are_over_a_tenth() {
        assert_holds_from(101, |unwritten| is_much_unwritten(unwritten, 1000));
    }

    #[test]
    fn a_retainer_stands_for_the_growth_from_nineteen_twentieths() {
        assert_holds_from(950, |bytes| stands_for_the_growth(bytes, 1000));
    }

    #[test]
    fn a_branch_is_opened_for_a_page_in_one_member_or_a_thousandth_of_the_heap() {
        assert_holds_from(4096, |member| is_worth_opening(member as u64, 5000, 1 << 30));
        assert_holds_from(2000, |held| is_worth_opening(24, held as u64, 2_000_000));
    }

    #[test]
    fn a_sample_is_in_proportion_to_its_branch() {
        for (held, heap, size) in [(1000, 1000, 512), (250, 1000, 128), (1, 1000, 8), (0, 0, 8)] {
            assert_eq!(sample_size(held, heap), size, "{held} of {heap}");
        }
    }
}
