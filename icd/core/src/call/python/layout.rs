//! Where each version of CPython keeps what is read of it, as offsets in bytes on x86-64.
//!
//! Only fields that keep their place through a version's releases are used. The test compares them
//! with the headers of each Python that `scripts/test` installs.

pub struct Layout {
    /// As in 3.`minor`.
    pub minor: u8,
    pub runtime: Runtime,
    pub state: State,
    pub frame: Frame,
    pub code: Code,
    /// Where a string's characters begin, if all are ASCII and if not.
    pub characters: [usize; 2],
}

/// `_PyRuntime`.
pub struct Runtime {
    pub finalizing: usize,
    pub main_thread: usize,
    /// The key to each thread's state. Without one, the state is in a thread-local variable.
    pub state_key: Option<usize>,
    /// The state that has the lock. Without this, each thread has it in a thread-local variable.
    pub running_state: Option<usize>,
}

/// `PyThreadState`.
pub struct State {
    pub thread_id: usize,
    /// The pointers that lead to the innermost frame.
    pub to_frame: &'static [usize],
}

/// `_PyInterpreterFrame`, or in 3.10 `PyFrameObject`.
pub struct Frame {
    pub previous: usize,
    pub code: usize,
    /// A pointer, or in 3.10 an index.
    pub instruction: usize,
    pub owner: Option<usize>,
}

/// `PyCodeObject`.
pub struct Code {
    pub first_line: usize,
    pub file: usize,
    pub name: usize,
    pub line_table: usize,
    /// The index of the first instruction after the prologue, and the instructions themselves.
    pub instructions: Option<[usize; 2]>,
    /// Without the instructions.
    pub size: usize,
}

// The same in every version.
pub const TYPE: usize = 8;
/// Of a string or of bytes.
pub const LENGTH: usize = 16;
/// Of either too: all ones until the interpreter has needed it.
pub const HASH: usize = 24;
pub const BYTES_CONTENT: usize = 32;
pub const STRING_FLAGS: usize = 32;
pub const TYPE_BASIC_SIZE: usize = 32;
/// A frame with this owner or a higher one is the interpreter's own, and has no code.
pub const OWNED_BY_INTERPRETER: u8 = 3;

const PYTHON_3_10: Layout = Layout {
    minor: 10,
    runtime: Runtime {
        finalizing: 16,
        main_thread: 72,
        state_key: Some(584),
        running_state: Some(568),
    },
    state: State { thread_id: 176, to_frame: &[24] },
    frame: Frame { previous: 24, code: 32, instruction: 96, owner: None },
    code: Code {
        first_line: 40,
        file: 104,
        name: 112,
        line_table: 120,
        instructions: None,
        size: 176,
    },
    characters: [48, 72],
};

const PYTHON_3_11: Layout = Layout {
    minor: 11,
    runtime: Runtime {
        finalizing: 24,
        main_thread: 80,
        state_key: Some(592),
        running_state: Some(576),
    },
    state: State { thread_id: 152, to_frame: &[56, 8] },
    frame: Frame { previous: 48, code: 32, instruction: 56, owner: Some(69) },
    code: Code {
        first_line: 72,
        file: 112,
        name: 120,
        line_table: 136,
        instructions: Some([168, 184]),
        size: 184,
    },
    characters: [48, 72],
};

const PYTHON_3_12: Layout = Layout {
    minor: 12,
    runtime: Runtime {
        finalizing: 24,
        main_thread: 64,
        state_key: Some(1544),
        running_state: None,
    },
    state: State { thread_id: 136, to_frame: &[56, 0] },
    frame: Frame { previous: 8, code: 0, instruction: 56, owner: Some(70) },
    code: Code { first_line: 68, instructions: Some([176, 192]), size: 192, ..PYTHON_3_11.code },
    characters: [40, 56],
};

const PYTHON_3_13: Layout = Layout {
    minor: 13,
    runtime: Runtime {
        finalizing: 608,
        main_thread: 656,
        state_key: Some(2160),
        running_state: None,
    },
    state: State { thread_id: 152, to_frame: &[72] },
    code: Code { instructions: Some([184, 200]), size: 200, ..PYTHON_3_12.code },
    ..PYTHON_3_12
};

const PYTHON_3_14: Layout = Layout {
    minor: 14,
    runtime: Runtime {
        finalizing: 784,
        main_thread: 832,
        state_key: Some(2336),
        running_state: None,
    },
    frame: Frame { owner: Some(74), ..PYTHON_3_13.frame },
    code: Code { instructions: Some([192, 208]), size: 208, ..PYTHON_3_13.code },
    ..PYTHON_3_13
};

const PYTHON_3_15: Layout = Layout {
    minor: 15,
    runtime: Runtime { finalizing: 912, main_thread: 960, state_key: None, running_state: None },
    state: State { thread_id: 176, to_frame: &[72] },
    ..PYTHON_3_14
};

static ALL: [Layout; 6] =
    [PYTHON_3_10, PYTHON_3_11, PYTHON_3_12, PYTHON_3_13, PYTHON_3_14, PYTHON_3_15];

impl Layout {
    /// For a `PY_VERSION_HEX`. Layouts still change until the first release candidate.
    pub fn of(version: u32) -> Option<&'static Layout> {
        let [major, minor, _, level] = version.to_be_bytes();
        let is_settled = level >= 0xc0;
        ALL.iter().find(|layout| major == 3 && layout.minor == minor && is_settled)
    }
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use std::path::{Path, PathBuf};
    use std::process::Command;

    use super::*;

    /// Each offset, with the C that must equal it.
    fn claims(layout: &Layout) -> Vec<(String, usize)> {
        let Layout { minor, runtime, state, frame, code, characters } = layout;
        let mut claims = Vec::new();
        let mut fields = |of: &str, fields: &[(&str, Option<usize>)]| {
            let claim = |&(name, at): &(&str, _)| Some((format!("offsetof({of}, {name})"), at?));
            claims.extend(fields.iter().filter_map(claim));
        };
        let key = if *minor < 12 { "gilstate.autoTSSkey" } else { "autoTSSkey" };
        fields(
            "_PyRuntimeState",
            &[
                ("_finalizing", Some(runtime.finalizing)),
                ("main_thread", Some(runtime.main_thread)),
                (key, runtime.state_key),
                ("gilstate.tstate_current", runtime.running_state),
            ],
        );
        fields("Py_tss_t", &[("_is_initialized", Some(0)), ("_key", Some(4))]);
        let (first_step, of_frame, [previous, its_code, instruction]) = match minor {
            10 => ("frame", "PyFrameObject", ["f_back", "f_code", "f_lasti"]),
            11 | 12 => ("cframe", "_PyInterpreterFrame", ["previous", "f_code", "prev_instr"]),
            _ => {
                ("current_frame", "_PyInterpreterFrame", ["previous", "f_executable", "instr_ptr"])
            }
        };
        let steps = |step: usize| state.to_frame.get(step).copied();
        fields("PyThreadState", &[("thread_id", Some(state.thread_id)), (first_step, steps(0))]);
        fields("_PyCFrame", &[("current_frame", steps(1))]);
        fields(
            of_frame,
            &[
                (previous, Some(frame.previous)),
                (its_code, Some(frame.code)),
                (instruction, Some(frame.instruction)),
                ("owner", frame.owner),
            ],
        );
        fields(
            "PyCodeObject",
            &[
                ("co_firstlineno", Some(code.first_line)),
                ("co_filename", Some(code.file)),
                ("co_name", Some(code.name)),
                ("co_linetable", Some(code.line_table)),
                ("_co_firsttraceable", code.instructions.map(|both| both[0])),
                ("co_code_adaptive", code.instructions.map(|both| both[1])),
            ],
        );
        fields("PyObject", &[("ob_type", Some(TYPE))]);
        fields("PyTypeObject", &[("tp_basicsize", Some(TYPE_BASIC_SIZE))]);
        fields(
            "PyASCIIObject",
            &[("length", Some(LENGTH)), ("hash", Some(HASH)), ("state", Some(STRING_FLAGS))],
        );
        fields(
            "PyBytesObject",
            &[
                ("ob_base.ob_size", Some(LENGTH)),
                ("ob_shash", Some(HASH)),
                ("ob_sval", Some(BYTES_CONTENT)),
            ],
        );
        claims.push(("sizeof(PyASCIIObject)".into(), characters[0]));
        claims.push(("sizeof(PyCompactUnicodeObject)".into(), characters[1]));
        claims
    }

    /// Debian's, and those in `target/pythons`.
    fn folders_of_headers() -> Vec<(&'static Layout, PathBuf)> {
        let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/pythons");
        let prefixes = installed.read_dir().into_iter().flatten().map(|one| one.unwrap().path());
        let mut found = Vec::new();
        for prefix in prefixes.chain(["/usr".into()]) {
            let folder = |layout: &Layout| prefix.join(format!("include/python3.{}", layout.minor));
            let all = ALL.iter().map(|layout| (layout, folder(layout)));
            found.extend(all.filter(|(_, folder)| folder.join("Python.h").exists()));
        }
        found
    }

    #[test]
    fn layouts_agree_with_the_headers() {
        let folders = folders_of_headers();
        assert!(folders.len() >= 3, "run scripts/pythons");
        for (layout, folder) in folders {
            let frames = match layout.minor {
                10 => "frameobject.h",
                11..=13 => "internal/pycore_frame.h",
                _ => "internal/pycore_interpframe.h",
            };
            let headers = ["Python.h", "stddef.h", "internal/pycore_runtime.h", frames];
            let mut source = headers.map(|header| format!("#include <{header}>\n")).concat();
            for (expression, value) in claims(layout) {
                source += &format!("_Static_assert({expression} == {value}, \"{expression}\");\n");
            }
            let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
            std::fs::write(&file, source).unwrap();
            let mut compiler = Command::new("cc");
            compiler.args(["-fsyntax-only", "-w", "-DPy_BUILD_CORE", "-I"]).arg(&folder);
            let output = compiler.arg(file.path()).output().unwrap();
            let errors = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{}:\n{errors}", folder.display());
        }
    }

    #[test]
    fn other_versions_have_no_layout() {
        assert_eq!(Layout::of(0x030c_07f0).map(|layout| layout.minor), Some(12));
        for version in [0x0309_12f0, 0x030f_00b1, 0x0310_00f0, 0x040c_00f0] {
            assert!(Layout::of(version).is_none(), "{version:#x}");
        }
    }
}
