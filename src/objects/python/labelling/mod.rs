//! Gives a label to each block that is Python's.

mod blocks;
mod free_lists;
mod leaves;
mod tracemalloc;
