//! Reads the line of JSON that the `hsa` and `hip` programs print.

use serde::Deserialize;
use serde_json::{Map, Value};
use vgpu_model::Launch;

#[derive(Debug, Deserialize)]
pub struct Printed {
    pub launched: Vec<Launched>,
    /// What else the scenario found.
    #[serde(flatten)]
    pub facts: Map<String, Value>,
}

/// All launches of one kernel at one size on one GPU.
#[derive(Debug, Deserialize)]
pub struct Launched {
    /// Demangled. Each character stands for one byte, as a name need not be UTF-8.
    pub kernel: String,
    pub gpu: usize,
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub launches: u64,
}

/// A line that `hsa steady` prints as it goes.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Progress {
    pub pid: i32,
    /// Since its first launch.
    pub ns: u64,
    pub finished: u64,
}

impl Launched {
    pub fn launch(&self) -> Launch {
        Launch { grid: self.grid, workgroup: self.workgroup }
    }
}

impl Printed {
    /// # Panics
    ///
    /// If no line of `stdout` is such JSON.
    pub fn parse(stdout: &[u8]) -> Printed {
        let found = stdout.split(|&byte| byte == b'\n').find_map(|line| serde_json::from_slice(line).ok());
        found.unwrap_or_else(|| panic!("the program printed {:?}", String::from_utf8_lossy(stdout)))
    }

    /// # Panics
    ///
    /// If the program printed no such number.
    pub fn number(&self, name: &str) -> u64 {
        self.facts.get(name).and_then(Value::as_u64).unwrap_or_else(|| panic!("no {name} in {self:?}"))
    }
}
