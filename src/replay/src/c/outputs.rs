//! The statements that read and compare kernels' outputs.

use super::Program;
use super::literals::{array, invocation};
use crate::Result;
use crate::plan::{Output, OutputRead};

impl Program<'_> {
    pub(super) fn read_output(&mut self, read: &OutputRead) -> String {
        let reading = self.variable("struct reading", format!("reading_{}", read.ticket));
        let region = read.region.map(|region| array("size_t", &region.map(|n| n.to_string())));
        let waits: Vec<_> = read.waits.iter().map(|&event| self.object(event)).collect();
        let arguments = [
            format!("&{reading}"),
            self.object(read.queue),
            self.object(read.mem),
            read.size.to_string(),
            region.unwrap_or("NULL".into()),
            waits.len().to_string(),
            if waits.is_empty() { "NULL".into() } else { array("cl_event", &waits) },
        ];
        invocation("read_output", &arguments, ";")
    }

    pub(super) fn output(&mut self, call_number: u64, output: &Output) -> Result<String> {
        let seen = self.variable("struct seen", format!("seen_in_mem_{}", output.mem.number()));
        let file = self.folder.file(&output.content, call_number, "output")?;
        let mut arguments =
            vec![format!("&reading_{}", output.ticket), format!("&{seen}"), format!("\"{file}\"")];
        if !output.is_compared {
            return Ok(invocation("remember_output", &arguments, ";"));
        }
        arguments
            .insert(0, format!("\"#{call_number} {}, {}\"", output.origin.function, output.mem));
        arguments.push(self.element_type(call_number, &output.origin));
        arguments.push(output.storage.number().to_string());
        arguments.push(u8::from(output.is_unset).to_string());
        Ok(invocation("expect_output", &arguments, ";"))
    }
}
