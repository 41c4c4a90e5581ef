//! IL, binaries, and the files that sources include. Sources themselves are in every trace.

use std::sync::Arc;

use cltap_api::cl::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES};
use cltap_api::{Extent, Function, id};
use cltap_trace::{Captured, Memory};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::headers::{self, Include};
use super::{Capture, missing, note};
use crate::driver::Alive;
use crate::fixes::support::source_text;
use crate::hook::{Call, Watch};

const POINTER: usize = size_of::<usize>();

/// What each program's source includes, where that is anything.
#[derive(Default)]
pub struct Sources(DashMap<u64, Arc<[Include]>, FxBuildHasher>);

pub struct Code(pub &'static Capture);

impl Watch for Code {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        function.param("il").is_some()
            || [clCreateProgramWithSource, clCreateProgramWithBinary].contains(&function.id)
            || [clBuildProgram, clCompileProgram, clGetProgramInfo].contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        match call.function.id {
            id::clCreateProgramWithSource | id::clGetProgramInfo => {}
            id::clBuildProgram | id::clCompileProgram => self.note_headers(call),
            id::clCreateProgramWithBinary => self.note_code(call, call.items(4).zip(call.items(3))),
            _ => self.note_code(call, [(call.get("il"), call.get("length"))]),
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        let sources = &self.0.sources.0;
        match call.function.id {
            _ if !call.succeeded() => {}
            id::clCreateProgramWithSource => {
                match headers::includes(&source_text(call).unwrap_or_default()) {
                    includes if includes.is_empty() => _ = sources.remove(&call.returned),
                    includes => _ = sources.insert(call.returned, includes.into()),
                }
            }
            id::clGetProgramInfo if call.args[1] == u64::from(CL_PROGRAM_BINARIES) => {
                // SAFETY: the driver has just accepted it.
                let program = unsafe { Alive::new(call.args[0]) };
                let sizes =
                    program.ask(id::clGetProgramInfo, CL_PROGRAM_BINARY_SIZES).list::<usize>();
                let places =
                    (0..).map_while(|index| call.thread.memory.item(call.args[3], index, POINTER));
                let binaries = places.zip(sizes.into_iter().flatten().map(|size| size as u64));
                self.note_code(call, binaries.filter(|binary| binary.0 != 0));
            }
            id::clGetProgramInfo | id::clBuildProgram | id::clCompileProgram => {}
            _ => _ = sources.remove(&call.returned),
        }
    }
}

impl Code {
    /// `places` are addresses and lengths.
    fn note_code(&self, call: &Call<'_>, places: impl IntoIterator<Item = (u64, u64)>) {
        for (address, length) in places {
            match self.0.take(Extent::linear(address, length)) {
                Some(content) => note(call, Captured::Code { content }),
                None => return missing(call, "a binary that could not be read"),
            }
        }
    }

    fn note_headers(&self, call: &Call<'_>) {
        let included = |program| self.0.sources.0.get(&program).map(|found| found.clone());
        let embedded = call.function.param("input_headers").into_iter().flat_map(|p| call.items(p));
        let includes = [call.args[0]].into_iter().chain(embedded).filter_map(included);
        let includes = includes.flat_map(|includes| includes.to_vec()).collect();
        let options = call.thread.memory.text(call.get("options")).unwrap_or_default();
        let found = headers::find(includes, &String::from_utf8_lossy(options));
        let store = |(path, bytes): (String, Vec<u8>)| Some((path, self.0.store.put(&bytes)?));
        let files: Vec<_> = found.files.into_iter().filter_map(store).collect();
        if !files.is_empty() {
            note(call, Captured::Headers { folders: found.folders, files });
        }
    }
}
