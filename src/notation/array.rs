//! What an array-like object holds, and the one spelling of that.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArraySummary {
    /// What its library calls such an object, such as `ndarray`.
    pub noun: String,
    /// Such as `float32`.
    pub element_type: Option<String>,
    pub dimensions: Vec<u64>,
    /// For a view that keeps more alive than it shows: the dimensions of the whole.
    pub base_dimensions: Option<Vec<u64>>,
}

impl ArraySummary {
    pub fn of_bytes(noun: &str, length: u64) -> ArraySummary {
        ArraySummary {
            noun: noun.into(),
            element_type: None,
            dimensions: vec![length],
            base_dimensions: None,
        }
    }
}

impl fmt::Display for ArraySummary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ", self.noun)?;
        self.element_type.iter().try_for_each(|element| write!(out, "{element} "))?;
        write!(out, "{}", spell_dimensions(&self.dimensions))?;
        match &self.base_dimensions {
            Some(base) => write!(out, ", a view of {}", spell_dimensions(base)),
            None => Ok(()),
        }
    }
}

/// As a tuple.
fn spell_dimensions(dimensions: &[u64]) -> String {
    let lengths: Vec<String> = dimensions.iter().map(u64::to_string).collect();
    format!("({}{})", lengths.join(", "), if dimensions.len() == 1 { "," } else { "" })
}
