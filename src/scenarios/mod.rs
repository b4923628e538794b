//! Tests from a small core built in memory to the words of an answer. They need no tool.

mod conclusion_tests;
mod gate_tests;
mod growth_tests;
mod headline_tests;
mod move_tests;
mod retainer_tests;
mod rival_tests;
mod toy;
mod toy_collector;
mod toy_program;
mod toy_tests;
mod trend_tests;
mod verdict_tests;
mod why_tests;
