//! A `Span`: pages that are a slab of one size class, one large block, or free.

use crate::allocators::{Run, State, is_at_work_on, marking};
use crate::base::{Addr, Corruption, Span};
use crate::dump::{Dump, Memory};

const LENGTH: u64 = 8;
const OBJECTS: u64 = 32;
/// `refcount`, `sizeclass` and `location`, of 16, 8 and 2 bits.
const BITS: u64 = 40;
const SIZE: u64 = 48;

const IN_USE: u32 = 0;
const ON_FREE_LIST: u32 = 1;
const RETURNED: u32 = 2;

pub struct PageSpan {
    pub descriptor: Span,
    pub pages: Span,
    objects: Addr,
    class: usize,
    location: u32,
}

impl PageSpan {
    pub fn read(memory: &Memory, address: Addr, page_shift: u32) -> Option<PageSpan> {
        let view = memory.around(address)?;
        view.slice(address, SIZE)?;
        let bytes = |pages: u64| pages.checked_mul(1 << page_shift);
        let pages = Span::sized(bytes(view.u64(address)?)?, bytes(view.u64(address + LENGTH)?)?);
        let bits = view.u32(address + BITS)?;
        let (class, location) = ((bits >> 16 & 0xff) as usize, bits >> 24 & 3);
        let (descriptor, objects) = (Span::sized(address, SIZE), view.u64(address + OBJECTS)?);
        memory.mapping_at(pages.end.checked_sub(1)?).filter(|_| !pages.is_empty())?;
        Some(PageSpan { descriptor, pages, objects, class, location })
    }

    pub fn is_returned(&self) -> bool {
        self.location == RETURNED
    }

    /// Its blocks, with those on its own list free, unless it makes no sense.
    pub fn decode(&self, dump: &Dump, sizes: &[u64]) -> Option<(Run, Option<Corruption>)> {
        let whole = |state| Some((Run::single(self.pages.start, self.pages.len(), state), None));
        let size = match (self.location, self.class) {
            (ON_FREE_LIST, _) => return whole(State::Free),
            (IN_USE, 0) => return whole(State::Used),
            (IN_USE, class) => *sizes.get(class)?,
            _ => return None,
        };
        let count = u16::try_from(self.pages.len() / size).ok()?;
        let mut run = [Run::slab(self.pages.start, size, size, vec![State::Used; count.into()])];
        let owner = self.descriptor.start;
        let damage =
            marking::mark_list(&dump.memory, &mut run, owner, self.objects, State::Free).err();
        let [mut run] = run;
        if damage.is_some() {
            marking::doubt(&mut run.states);
        }
        Some((run, damage.filter(|_| !is_at_work_on(dump, owner))))
    }
}
