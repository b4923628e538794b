//! All that users read. `wording` has the sentences, `results` the worded objects whose fields are
//! the JSON's keys, and the rest lays those out and escapes what a core says.

mod escape;
pub mod export;
pub mod json;
pub mod report;
pub mod results;
pub mod text;
pub mod wording;

pub use escape::escape;
pub use text::Text;
