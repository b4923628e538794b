//! `tree`.

use serde::Serialize;

use super::data_frame::FrameResult;
use super::table::OfDevice;
use crate::analysis::dig::Limb;
use crate::analysis::paths::Tip;
use crate::base::Totals;

#[derive(Serialize)]
pub struct LimbResult {
    /// The step from its parent, and the whole path.
    pub name: String,
    pub path: String,
    pub count: u64,
    pub bytes: u64,
    pub members: u64,
    pub mixed: bool,
    pub linked: bool,
    pub estimated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resident: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<FrameResult>,
    pub children: Vec<LimbResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<Omitted>,
    /// Only the top has any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<OfDevice<LimbResult>>,
}

#[derive(Serialize)]
pub struct Omitted {
    pub children: u64,
    #[serde(flatten)]
    pub totals: Totals,
}

impl LimbResult {
    /// `path` is empty for the whole heap.
    pub fn new(path: &str, top: &Limb, devices: &[(String, Limb)]) -> LimbResult {
        let result = |top| {
            LimbResult::of(if path.is_empty() { "(all)" } else { path }.into(), path.into(), top)
        };
        let devices = devices
            .iter()
            .map(|(name, top)| OfDevice { device: name.clone(), result: result(top) });
        LimbResult { devices: devices.collect(), ..result(top) }
    }

    fn of(name: String, path: String, limb: &Limb) -> LimbResult {
        let child = |child: &Limb| {
            let step = child.path.tip().to_string();
            let whole = if let Tip::Root(_) = child.path.tip() {
                step.clone()
            } else {
                format!("{path}{step}")
            };
            LimbResult::of(step.trim_start().into(), whole, child)
        };
        let omitted = Omitted {
            children: limb.omitted.len() as u64,
            totals: limb.omitted.iter().copied().sum(),
        };
        LimbResult {
            children: limb.children.iter().map(child).collect(),
            name,
            path,
            count: limb.totals.count,
            bytes: limb.totals.bytes,
            members: limb.members,
            mixed: limb.is_mixed,
            linked: limb.is_linked,
            estimated: limb.is_estimate,
            shared: Some(limb.shared).filter(|bytes| *bytes > 0),
            resident: limb.resident,
            r#type: limb.type_name.clone(),
            length: limb.length,
            sample: limb.text.as_ref().map(ToString::to_string),
            omitted: Some(omitted).filter(|it| it.children > 0),
            frame: limb.frame.as_ref().map(FrameResult::new),
            devices: Vec::new(),
        }
    }
}
