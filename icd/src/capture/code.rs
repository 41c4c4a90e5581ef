//! IL, binaries, and the files that sources include. Sources themselves are in every trace.

use std::sync::Arc;

use cltap_api::cl::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES};
use cltap_api::{Extent, Function, arg, id};
use cltap_core::call::{Call, Hook};
use cltap_core::state::objects::Tag;
use cltap_trace::{Captured, NoCancellation};

use super::headers::{self, Include};
use super::{Capture, missing, note};

/// What each program's source includes.
static INCLUDES: Tag<Arc<[Include]>> = Tag::new();

pub fn has_source(program: u64) -> bool {
    INCLUDES.get(program).is_some()
}

pub struct Code(pub &'static Capture);

impl Hook for Code {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        use id::*;
        function.has(arg::il)
            || [clCreateProgramWithSource, clCreateProgramWithBinary].contains(&function.id)
            || [clBuildProgram, clCompileProgram, clGetProgramInfo].contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        match call.id() {
            id::clCreateProgramWithSource | id::clGetProgramInfo => {}
            id::clBuildProgram | id::clCompileProgram => self.note_headers(call),
            id::clCreateProgramWithBinary => {
                self.note_code(call.items(arg::binaries).zip(call.items(arg::lengths)));
            }
            _ => self.note_code([(call.get(arg::il), call.get(arg::length))]),
        }
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let from_source = call.made().filter(|_| call.id() == id::clCreateProgramWithSource);
        if let Some((program, source)) = from_source.zip(call.source_text()) {
            INCLUDES.put(program, headers::includes(&source).into());
        } else if call.asks_for(CL_PROGRAM_BINARIES)
            && call.succeeded()
            && let Some(program) = call.subject()
        {
            let sizes = program.info(CL_PROGRAM_BINARY_SIZES).list::<usize>().unwrap_or_default();
            let places =
                (0..).map_while(|index| call.field(arg::param_value, index, size_of::<usize>()));
            let binaries = places.zip(sizes.into_iter().map(|size| size as u64));
            self.note_code(binaries.filter(|&(address, _)| address != 0));
        }
    }
}

impl Code {
    /// `places` are addresses and lengths.
    fn note_code(&self, places: impl IntoIterator<Item = (u64, u64)>) {
        for (address, length) in places {
            match self.0.take(Extent::linear(address, length)) {
                Some(content) => note(Captured::Code { content }),
                None => return missing("a binary that could not be read"),
            }
        }
    }

    fn note_headers(&self, call: &Call<'_>) {
        let _uncancelled = NoCancellation::begin();
        let programs = [call.get(arg::program)].into_iter().chain(call.items(arg::input_headers));
        let includes = programs.filter_map(|program| INCLUDES.get(program));
        let includes = includes.flat_map(|includes| includes.to_vec()).collect();
        let options = call.text(arg::options).unwrap_or_default();
        let found = headers::find(includes, &String::from_utf8_lossy(&options));
        let store = |(path, bytes): (String, Vec<u8>)| Some((path, self.0.store.put(&bytes)?));
        let files: Vec<_> = found.files.into_iter().filter_map(store).collect();
        if !files.is_empty() {
            note(Captured::Headers { folders: found.folders, files });
        }
    }
}
