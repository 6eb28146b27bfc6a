//! The GPUs of this host, as the amdgpu driver lists them.

use std::{collections::BTreeMap, fs};

use sampler_metrics::Definitions;

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";
/// The family of architectures whose counters only count at a stable power level.
const CLOCK_GATED: &str = "clock_gated";

/// A GPU, or one partition of it.
pub struct Node {
    /// Its number among the host's GPUs, whatever a process is allowed to see.
    pub index: u32,
    /// The driver's id for it.
    pub id: u64,
    properties: BTreeMap<String, u64>,
}

pub fn gpus() -> Vec<Node> {
    let nodes = fs::read_dir(NODES).into_iter().flatten().flatten();
    let mut nodes: Vec<u32> = nodes.filter_map(|node| node.file_name().to_str()?.parse().ok()).collect();
    nodes.sort_unstable();
    // A GPU that a container or a cgroup denies can't be read, and still has its number.
    let file = |node: u32, name: &str| fs::read_to_string(format!("{NODES}/{node}/{name}")).unwrap_or_default();
    let read = |node| {
        let text = file(node, "properties");
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        pairs.filter_map(|(name, value)| Some((name.to_owned(), value.parse().ok()?))).collect::<BTreeMap<_, _>>()
    };
    let gpus = nodes
        .into_iter()
        .map(|node| (node, read(node)))
        .filter(|(_, properties)| properties.get("simd_count") != Some(&0));
    let id = |node| file(node, "gpu_id").trim().parse().unwrap_or(0);
    let gpus = gpus.zip(0..).map(|((node, properties), index)| Node { index, id: id(node), properties });
    gpus.filter(|node| node.property("gfx_target_version") > 0).collect()
}

impl Node {
    /// 0 for what the driver doesn't give.
    pub fn property(&self, name: &str) -> u64 {
        self.properties.get(name).copied().unwrap_or(0)
    }

    pub fn arch(&self) -> String {
        let version = self.property("gfx_target_version");
        format!("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100)
    }

    /// Its PCI domain, and its bus, device and function.
    pub fn address(&self) -> (u32, u32) {
        (self.property("domain") as u32, self.property("location_id") as u32)
    }

    /// A number that stands for it in every process and container of the host.
    pub fn identity(&self) -> u64 {
        self.property("unique_id").rotate_left(17) ^ self.id
    }

    /// What to tell the user, if its power level keeps its counters from counting.
    pub fn power_warning(&self, definitions: &Definitions) -> Option<String> {
        definitions.merged().families.get(CLOCK_GATED).filter(|family| family.contains(&self.arch()))?;
        let minor = self.property("drm_render_minor");
        let path = format!("/sys/class/drm/renderD{minor}/device/power_dpm_force_performance_level");
        let level = fs::read_to_string(&path).ok().filter(|level| !level.starts_with("profile_"))?;
        Some(format!(
            "GPU {} is at the power level `{}`, where most of its counters read 0; mend it with \
             `echo profile_standard | sudo tee {path}`",
            self.index,
            level.trim()
        ))
    }
}
