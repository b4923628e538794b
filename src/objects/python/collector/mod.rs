//! What reference counts and the cyclic collector say about the heap.

mod audit;
mod dying;
mod garbage;
mod generations;
