//! Prints the ten largest used blocks of a core, each with the variable that holds it.
//!
//!     cargo run --example largest_blocks -- tests/fixtures/cores/first.core.zst

use std::cmp::Reverse;
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let core = heapcore::Core::open(std::env::args_os().nth(1).ok_or("name a core")?)?;
    let mut used: Vec<_> = core.allocations()?.filter(|block| block.is_used).collect();
    used.sort_by_key(|block| Reverse(block.size));
    for block in used.iter().take(10) {
        print!("{:>12}  {}", block.size, core.query_text(&format!("path {:x}", block.address))?);
    }
    core.warnings().iter().for_each(|warning| eprintln!("warning: {warning:?}"));
    Ok(())
}
