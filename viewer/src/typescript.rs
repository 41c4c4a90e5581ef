//! Makes the page's `types.ts` of the Rust types that the server answers with.

use std::collections::BTreeMap;
use std::path::Path;
use std::{any, env, fs};

use ts_rs::{Config, TS, TypeVisitor};

use crate::analysis::{Explained, Measured};
use crate::data::{ReplayOutcome, Survey};
use crate::query;

const HEADER: &str = "\
// What the server answers. Times are nanoseconds since the trace began.
// scripts/page makes this file from the Rust types; see viewer/src/typescript.rs.
";

struct Declarations {
    config: Config,
    /// By the name in TypeScript: the Rust type, and the text.
    by_name: BTreeMap<String, (&'static str, String)>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Numbers, lists and the like need no declaration.
        if T::output_path().is_none() {
            return;
        }
        let name = T::ident(&self.config);
        if let Some((other, _)) = self.by_name.get(&name) {
            assert_eq!(*other, any::type_name::<T>(), "give one of them a ts(rename)");
            return;
        }
        let text = format!("{}export {}", T::docs().unwrap_or_default(), T::decl(&self.config));
        self.by_name.insert(name, (any::type_name::<T>(), text));
        T::visit_dependencies(self);
    }
}

fn text() -> String {
    // JSON has no other numbers.
    let config = Config::new().with_large_int("number");
    let mut all = Declarations { config, by_name: BTreeMap::new() };
    all.visit::<Explained>();
    all.visit::<cltap_hazards::KernelLine>();
    all.visit::<Measured>();
    all.visit::<ReplayOutcome>();
    all.visit::<Survey>();
    all.visit::<query::call::Details>();
    all.visit::<query::calls::Page>();
    all.visit::<query::data::Captures<'static>>();
    all.visit::<query::objects::Lives>();
    all.visit::<query::source::ProgramSource<'static>>();
    all.visit::<query::state::State>();
    all.visit::<query::status::Status<'static>>();
    all.visit::<query::timeline::Timeline>();

    let mut text = HEADER.to_owned();
    for (_, declaration) in all.by_name.values() {
        text.push('\n');
        for line in declaration.lines() {
            text.extend([line.trim_end(), "\n"]);
        }
    }
    text
}

#[test]
fn the_page_has_the_types_that_the_server_answers_with() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("page/src/types.ts");
    if env::var_os("WRITE_PAGE_TYPES").is_some() {
        fs::write(&path, text()).unwrap();
    }
    let committed = fs::read_to_string(&path).unwrap();
    assert!(committed.lines().eq(text().lines()), "types.ts is out of date: run scripts/page");
}
