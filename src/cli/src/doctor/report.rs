//! What the doctor found, as JSON and as text.

use std::ffi::OsString;

use cltap_hazards::plural;
use cltap_model::show::printable;
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub struct Report {
    pub loader: Option<LoaderReport>,
    pub attach: Vec<Attachment>,
    pub drivers: Vec<DriverReport>,
}

#[derive(Serialize)]
pub struct LoaderReport {
    pub path: String,
    pub has_layers: bool,
}

#[derive(Serialize)]
pub struct Attachment {
    pub mode: String,
    pub works: bool,
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct DriverReport {
    /// The `.icd` file, unless a variable names the library.
    pub file: Option<String>,
    pub library: String,
    #[serde(skip)]
    pub exact_library: OsString,
    pub problem: Option<String>,
    pub platforms: Vec<PlatformReport>,
}

#[derive(Serialize, Deserialize)]
pub struct PlatformReport {
    pub name: String,
    pub version: String,
    pub devices: Vec<DeviceReport>,
}

#[derive(Serialize, Deserialize)]
pub struct DeviceReport {
    pub name: String,
    pub driver_version: String,
    #[serde(skip_deserializing)]
    pub probes: Vec<ProbeReport>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Bug,
    /// The device lacks what the probe needs.
    Skipped,
    /// The probe did not reach a verdict.
    Failed,
}

#[derive(Serialize)]
pub struct ProbeReport {
    pub probe: &'static str,
    pub result: Verdict,
    pub detail: String,
    /// For a bug: what a trace of it shows, and the workarounds.
    pub hazard: Option<&'static str>,
    pub fixes: &'static [&'static str],
}

impl Report {
    pub fn text(&self) -> String {
        let mut lines = vec![match &self.loader {
            Some(LoaderReport { path, has_layers }) => {
                format!("loader: {path}, {} layers", if *has_layers { "with" } else { "without" })
            }
            None => "loader: none is installed, so no program can reach a driver".into(),
        }];
        for Attachment { mode, problem, .. } in &self.attach {
            lines.push(format!("  --via {mode:<8} {}", problem.as_deref().unwrap_or("works")));
        }
        for driver in &self.drivers {
            let origin = driver.file.as_deref().unwrap_or("the environment");
            lines.extend([String::new(), format!("driver: {}, from {origin}", driver.library)]);
            lines.extend(driver.problem.iter().map(|problem| format!("  broken: {problem}")));
            for PlatformReport { name, version, devices } in &driver.platforms {
                let none = if devices.is_empty() { ", with no device" } else { "" };
                lines.push(format!("  platform: {name}, {version}{none}"));
                for device in devices {
                    lines.push(format!(
                        "  device: {}, driver {}",
                        device.name, device.driver_version
                    ));
                    lines.extend(device.probes.iter().flat_map(ProbeReport::lines));
                }
            }
        }
        lines.extend([String::new(), self.tally()]);
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    fn tally(&self) -> String {
        let devices = || self.drivers.iter().flat_map(|d| &d.platforms).flat_map(|p| &p.devices);
        let probes =
            |verdict| devices().flat_map(|d| &d.probes).filter(|p| p.result == verdict).count();
        let broken = self.drivers.iter().filter(|driver| driver.problem.is_some()).count();
        let counts = [(devices().count(), "device"), (probes(Verdict::Bug), "bug")];
        let others = [(probes(Verdict::Failed), "failed probe"), (broken, "broken driver")];
        let counts = counts.into_iter().chain(others.into_iter().filter(|count| count.0 > 0));
        counts.map(|(count, noun)| plural(count as u64, noun)).collect::<Vec<_>>().join(", ")
    }
}

impl ProbeReport {
    fn lines(&self) -> Vec<String> {
        let verdict = ["ok", "BUG", "skipped", "FAILED"][self.result as usize];
        let mut lines = vec![format!("    {verdict:<7}  {:<21} {}", self.probe, self.detail)];
        let ways = self.fixes.iter().map(|fix| format!("cltap run --fix {fix} -- PROGRAM"));
        let ways = ways.chain(self.hazard.map(|hazard| format!("cltap explain {hazard}")));
        lines.extend(ways.map(|way| format!("{:13}try: {way}", "")));
        lines
    }
}
