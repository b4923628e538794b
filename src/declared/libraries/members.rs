//! Finds a library's members by name, however deeply a release has wrapped them.

use std::collections::VecDeque;

use crate::declared::catalog::Catalog;
use crate::declared::shape::{Field, Item, Ty};
use crate::symbols::dwarf::{Form, Member};

const MOST_MEMBERS_SEARCHED: usize = 512;

impl Catalog {
    /// The shallowest member that passes the test.
    pub fn member_that(&self, ty: Ty, test: &dyn Fn(&Member<Ty>) -> bool) -> Option<Field> {
        let mut queue = VecDeque::from([Field { offset: 0, ty }]);
        for _ in 0..MOST_MEMBERS_SEARCHED {
            let outer = queue.pop_front()?;
            for member in self.layout(outer.ty).members() {
                let field = Field { offset: outer.offset + member.offset, ty: member.kind };
                if test(member) {
                    return Some(field);
                }
                queue.push_back(field);
            }
        }
        None
    }

    pub fn member(&self, ty: Ty, names: &[&str]) -> Option<Field> {
        self.member_that(ty, &|member| names.contains(&member.name.as_str()))
    }

    pub(super) fn offset(&self, ty: Ty, name: &str) -> Option<u64> {
        Some(self.member(ty, &[name])?.offset)
    }

    pub fn is_pointer(&self, ty: Ty) -> bool {
        matches!(self.layout(ty).form, Form::Pointer(_))
    }

    /// `None` if its size is not known.
    pub(super) fn element(&self, ty: Ty) -> Option<Item> {
        let size = Some(self.size(ty)).filter(|size| *size > 0)?;
        Some(Item { key: None, value: Field { offset: 0, ty }, size })
    }

    /// The item of a C++ container, from its template arguments, and that item's alignment.
    pub(super) fn item(&self, container: Ty, is_map: bool) -> Option<(Item, u64)> {
        let first = self.argument(container, 0)?;
        let (key, alignment) = (self.element(first)?, self.layout(first).alignment);
        if !is_map {
            return Some((key, alignment));
        }
        let ty = self.argument(container, 1)?;
        let own = self.layout(ty).alignment;
        let (offset, alignment) = (key.size.checked_next_multiple_of(own)?, alignment.max(own));
        let size =
            offset.checked_add(self.element(ty)?.size)?.checked_next_multiple_of(alignment)?;
        Some((Item { key: Some(key.value), value: Field { offset, ty }, size }, alignment))
    }
}
