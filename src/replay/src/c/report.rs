//! The report that goes with a program: device, driver, expected and actual.

use cltap_hazards::{Checker, Severity, describe_ending};
use cltap_trace::{Data, Ending, Trace};

use crate::compare::Comparison;
use crate::plan::{Call, Expect, Expected, MAX_TRANSFER};
use crate::types::Type;
use crate::{Plan, Result, Tolerance};

const MAX_FAULTS: usize = 5;

#[derive(Default)]
pub struct Report {
    /// What was expected, and what happened.
    faults: Vec<[String; 2]>,
}

impl Report {
    /// Gives a comment on the call, which holds no text from the trace.
    pub fn on_call(&mut self, call_number: u64, call: &Call) -> &'static str {
        match call.result {
            Expected::Unfinished => {
                let call = format!("#{call_number} {}", call.function.name);
                self.faults
                    .push([format!("{call} returns."), "The recording ends inside it.".into()]);
                ": the recording ends inside this call"
            }
            Expected::Status(0) => "",
            Expected::Status(_) | Expected::Null => ": this failed in the recording too",
            _ => "",
        }
    }

    pub fn on_wrong_read(
        &mut self,
        call_number: u64,
        (expect, known): (&Expect, Option<Type>),
        sent: &[u8],
        data: &Data,
        [expected_file, recorded_file]: [&str; 2],
    ) -> Result<()> {
        if self.faults.len() < MAX_FAULTS {
            let mut comparison = Comparison::new(&expect.origin, known, Tolerance::default());
            comparison.feed(sent, &data.bytes(&expect.content, MAX_TRANSFER)?, |_| false);
            let name = expect.origin.function;
            let difference = comparison.describe(["expected", "actual"]);
            self.faults.push([
                format!("#{call_number} {name} gives back what was uploaded ({expected_file})."),
                format!("It gave {recorded_file}.\n{}", difference.unwrap_or_default()),
            ]);
        }
        Ok(())
    }

    pub fn text(&self, plan: &Plan) -> Result<String> {
        let mut text = String::from("OpenCL test case\n\n");
        let mut field = |name: &str, value: &str| {
            text += &format!("{name:10}{}\n", value.replace('\n', "\n          "));
        };
        if let Some(device) = &plan.device {
            field("Device:", &format!("{} ({})", device.name, device.vendor));
            field("Driver:", &format!("{} ({})", device.driver_version, device.version));
        }
        let [build, run] = super::BUILD_AND_RUN;
        field("Build:", build);
        field("Run:", &format!("{run} [index or part of the name of a device]"));
        for [expected, actual] in &self.faults {
            field("Expected:", expected);
            field("Actual:", actual);
        }
        if self.faults.is_empty() {
            field("Expected:", "Every call and every read gives what it gave on this device.");
            field("Actual:", "On a device that differs, the program names the first difference.");
        }
        if let Some(ending @ (Ending::Signaled(_) | Ending::KilledForStall)) = plan.ending {
            field("Ending:", &format!("The recorded process {}.", describe_ending(ending)));
        }
        let findings =
            Checker::new(Trace::open(&plan.path)?, &[])?.finish(|_| {}).renumbered().findings;
        for finding in findings.iter().filter(|finding| finding.severity == Severity::Error) {
            field("Finding:", &finding.headline());
        }
        for remark in &plan.remarks {
            field("Note:", remark);
        }
        Ok(text)
    }
}
