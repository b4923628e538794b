//! Python.

use super::native::Native;
use super::plain::{MEND_WRITES, Wording, common};
use crate::allocators::Allocator;
use crate::analysis::copies::CopyCause;
use crate::objects::{CollectorFact, Fact, LeakCause, SetupFact, Variant};

pub struct Python;

impl Wording for Python {
    fn collection(&self) -> &'static str {
        "gc.collect()"
    }

    fn only_garbage_holds(&self) -> &'static str {
        "Only cycles hold"
    }

    fn mend_garbage(&self) -> &'static str {
        "Break the cycle, with a weak reference or by clearing it, or collect sooner."
    }

    fn freezing(&self) -> &'static str {
        "gc.freeze()"
    }

    fn frozen(&self) -> &'static str {
        "frozen by gc.freeze"
    }

    fn mend_frozen(&self) -> &'static str {
        "Call gc.collect() before gc.freeze(), or gc.unfreeze() after it."
    }

    fn mend_leak(&self, cause: LeakCause) -> &'static str {
        match cause {
            LeakCause::NotFreed => Native.mend_leak(cause),
            LeakCause::Overcounted => {
                "Their reference counts are too high: look for a missing Py_DECREF in the native code that makes or handles them."
            }
            LeakCause::NotReleased => {
                "Native code may lack a Py_DECREF, or hide a cycle from the collector."
            }
        }
    }

    fn release(&self) -> &'static str {
        "Py_DECREF"
    }

    fn mend_view(&self) -> &'static str {
        "Keep a copy of the slice, with .copy() or .clone(), instead of the view."
    }

    fn mend_copies(&self, cause: CopyCause) -> &'static str {
        match cause {
            CopyCause::Counts => {
                "Reading an object writes its count, so keep the data in a few large buffers, such as numpy or Arrow arrays, and not in many objects."
            }
            CopyCause::Collector => {
                "Call gc.freeze() just before the fork, so that the collector leaves those objects alone; pages whose objects are read are still copied."
            }
            CopyCause::Writes => MEND_WRITES,
        }
    }

    fn trim_call(&self) -> Option<&'static str> {
        Some("ctypes.CDLL(None).malloc_trim(0)")
    }

    fn fact(&self, fact: &Fact, name: &str) -> Option<String> {
        Some(match fact {
            Fact::Object { address, count: Some(count) } => {
                format!("This is a Python {name} at {address:x} with reference count {count}.")
            }
            Fact::Object { address, count: None } => format!(
                "This is a Python {name} at {address:x} that is immortal or whose count is deferred."
            ),
            Fact::Dead => "This is a dead Python object, kept for reuse.".into(),
            Fact::SiteRecord => "This is part of tracemalloc's tables.".into(),
            Fact::Storage => format!("This is Python's own storage: {name}."),
            _ => return common(fact),
        })
    }

    fn collector(&self, fact: &CollectorFact) -> Option<String> {
        let list = |all: &[i64]| all.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
        Some(match fact {
            CollectorFact::Disabled => {
                "The collector is off: the program called gc.disable().".into()
            }
            CollectorFact::ZeroThreshold => {
                "The collector is off: its first threshold is 0.".into()
            }
            CollectorFact::Overdue => {
                "The collector is overdue, so the program has probably called gc.disable().".into()
            }
            CollectorFact::WaitsForObjects { threshold, seen } => format!(
                "The collector runs after {threshold} more containers are made than freed, and has \
                 seen {seen}. It counts objects, not the bytes that they hold."
            ),
            CollectorFact::Generations { counts, thresholds } => format!(
                "gc.get_count() is ({}), and gc.get_threshold() is ({}).",
                list(counts),
                list(thresholds)
            ),
            CollectorFact::OldAfter(count) => {
                format!("Old objects are looked at only once {count} more have grown old.")
            }
        })
    }

    fn setup(&self, fact: &SetupFact) -> Option<String> {
        Some(match fact {
            SetupFact::Release { version, variant, module, interpreters, threads, modules } => {
                let variant = match variant {
                    Variant::Default => "",
                    Variant::FreeThreaded => ", free-threaded,",
                    Variant::Debug => ", a debug build,",
                };
                format!(
                    "CPython {version}{variant} is in {module}, with {interpreters} interpreter(s), \
                     {threads} thread(s) and {modules} modules."
                )
            }
            SetupFact::Allocator(allocator @ (Allocator::Pymalloc | Allocator::Mimalloc)) => {
                format!("Python's small objects come from {}.", allocator.name())
            }
            SetupFact::Allocator(allocator) => {
                format!("Python's objects come straight from {}'s malloc.", allocator.name())
            }
            SetupFact::Guards => {
                "Python's debug hooks are installed: each block has guard bytes around it.".into()
            }
            SetupFact::RecordsSites => {
                "tracemalloc's hooks are installed, and its tables count as `tracemalloc overhead`."
                    .into()
            }
        })
    }
}
