//! A module's units with their indexes: variables by address, and classes by name and by size.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::index::{Home, UnitIndex};
use super::names::{ANONYMOUS_NAMESPACE, Stem, fingerprint, stem_of_qualified};
use super::units::{Dialect, Place, Units};
use crate::base::parallel;

/// The classes of one stem by their fingerprints, or `None` where units disagree on the size.
type Namesakes = FxHashMap<u64, Option<(Place, u32)>>;

pub struct Contents<'a> {
    pub(super) units: Units<'a>,
    /// One for each unit.
    pub(super) indexes: Vec<UnitIndex>,
    /// In order, and one for each home.
    pub variables: Vec<(Home, Place)>,
    /// For the units that `dwz` made, which name none.
    common_dialect: Dialect,
    namesakes: Mutex<FxHashMap<Stem, Arc<Namesakes>>>,
    by_size: OnceLock<Vec<(u64, Place)>>,
}

impl<'a> Contents<'a> {
    pub(super) fn new(units: Units<'a>) -> Contents<'a> {
        let indexes = parallel::map(&units.all, UnitIndex::new);
        let mut variables = Vec::new();
        for (unit, index) in (0..).zip(&indexes) {
            variables.extend(
                index.variables.iter().map(|&(home, offset)| (home, Place { unit, offset })),
            );
        }
        variables.sort_unstable();
        variables.dedup_by_key(|(home, _)| *home);
        let count = |own: &Dialect| units.all.iter().filter(|it| it.dialect == Some(*own)).count();
        let common = [Dialect::Rust, Dialect::Cpp, Dialect::C].into_iter().max_by_key(count);
        let (namesakes, by_size) = Default::default();
        Contents {
            common_dialect: common.unwrap_or_default(),
            units,
            indexes,
            variables,
            namesakes,
            by_size,
        }
    }

    pub fn dialect(&self, place: Place) -> Dialect {
        self.units.unit(place).dialect.unwrap_or(self.common_dialect)
    }

    /// The names of the split units that could not be had.
    pub fn missing(&self) -> &[String] {
        &self.units.missing
    }

    pub fn variable(&self, home: Home) -> Option<Place> {
        Some(self.variables[self.variables.binary_search_by_key(&home, |it| it.0).ok()?].1)
    }

    pub fn own_name(&self, place: Place) -> Option<&'a str> {
        self.units.origins(place).find_map(|(at, entry)| self.units.name(at, &entry))
    }

    /// Of a type, a function or a variable.
    pub fn qualified_name(&self, place: Place) -> Option<String> {
        let (units, mut name, mut place) = (&self.units, None, place);
        for (at, entry) in units.origins(place) {
            (name, place) = (name.or(units.name(at, &entry)), at);
        }
        let mut parts = vec![name?];
        for offset in self.indexes[place.unit as usize].scopes_around(place.offset) {
            let (at, scope) = (Place { offset, ..place }, units.entry(Place { offset, ..place })?);
            let is_namespace = scope.tag() == gimli::DW_TAG_namespace;
            parts.extend(units.name(at, &scope).or(is_namespace.then_some(ANONYMOUS_NAMESPACE)));
        }
        parts.reverse();
        Some(parts.join("::"))
    }

    pub(super) fn alias_of(&self, class: Place) -> Option<Place> {
        Some(Place { offset: self.indexes[class.unit as usize].alias_of(class.offset)?, ..class })
    }

    /// The definition of a class, unless several of that name differ.
    pub fn class(&self, name: &str) -> Option<Place> {
        Some(self.namesakes(name).get(&fingerprint(name)).copied()??.0)
    }

    /// The instances of a template, in no order.
    pub fn instances(&self, template: &str) -> Vec<Place> {
        self.namesakes(template).values().flatten().map(|(place, _)| *place).collect()
    }

    fn namesakes(&self, name: &str) -> Arc<Namesakes> {
        let stem = stem_of_qualified(name);
        let find = || {
            let mut all = Namesakes::default();
            for (unit, index) in (0..).zip(&self.indexes) {
                for class in index.classes_of(stem) {
                    let place = Place { unit, offset: class.offset };
                    let Some(name) = self.qualified_name(place) else { continue };
                    let known = all.entry(fingerprint(&name)).or_insert(Some((place, class.size)));
                    known.take_if(|(_, size)| *size != class.size);
                }
            }
            Arc::new(all)
        };
        let mut known = self.namesakes.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(stem).or_insert_with(find))
    }

    /// By size: the structs that a block may be although no pointer says so. Those of C and C++ are
    /// there once, and without templates, of which there are too many.
    pub fn plain_classes(&self) -> &[(u64, Place)] {
        self.by_size.get_or_init(|| {
            let (mut seen, mut all) = (FxHashSet::default(), Vec::new());
            for (unit, index) in (0..).zip(&self.indexes) {
                let is_rust = self.dialect(Place { unit, offset: 0 }) == Dialect::Rust;
                for class in index.classes.iter().filter(|class| is_rust || !class.is_template) {
                    let place = Place { unit, offset: class.offset };
                    let named = if class.is_template { Some(place) } else { self.alias_of(place) };
                    if seen.insert((class.size, class.stem, named.and_then(|it| self.own_name(it))))
                    {
                        all.push((class.size.into(), place));
                    }
                }
            }
            all.sort_unstable();
            all
        })
    }
}
