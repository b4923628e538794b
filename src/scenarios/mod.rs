//! Tests from a small core built in memory to the words of an answer. They need no tool.

mod toy;
mod toy_program;
mod toy_tests;
