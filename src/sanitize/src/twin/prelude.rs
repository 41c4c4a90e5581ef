//! What stands ahead of a twin's own code: its constants, and the checks in `runtime`.

use std::fmt::{Display, Write};

use cltap_trace::sanitized::Space;

use super::writer::Writer;
use super::{Cells, ITEM_BITS, MAX_MARK_BITS};
use crate::report;

impl Writer<'_> {
    /// Comes last, since the shape of the shadow follows from all accesses.
    pub fn prelude(&self) -> String {
        let mut text = String::new();
        for (name, value) in report::constants().chain(self.constants()) {
            define(&mut text, name, value);
        }
        let (shadow, fence) = match self.variant.is_local_shadow_global {
            true => ("global", "CLK_GLOBAL_MEM_FENCE"),
            false => ("local", "CLK_LOCAL_MEM_FENCE"),
        };
        define(&mut text, "LOCAL_SHADOW", shadow);
        define(&mut text, "LOCAL_SHADOW_FENCE", fence);
        define(&mut text, "EACH_OBJECT(DO)", self.each_object());
        define(&mut text, "SWAPPED_AXIS", self.variant.swapped_axis.unwrap_or(0));
        if self.variant.swapped_axis.is_some() {
            text += include_str!("../runtime/axes.cl");
        }
        text += include_str!("../runtime/state.cl");
        text += include_str!("../runtime/bounds.cl");
        text += include_str!("../runtime/values.cl");
        text += include_str!("../runtime/parts.cl");
        if !self.has_global_cells() && !self.has_local_cells() {
            return text;
        }
        text += include_str!("../runtime/cells.cl");
        for (space, lies_in, cells) in
            [("global", "global", self.global_cells), ("local", shadow, self.local_cells)]
        {
            define(&mut text, "OF(name)", format!("{space}_##name"));
            define(&mut text, "CELL_SPACE", lies_in);
            define(&mut text, "PIECE", cells.piece);
            define(&mut text, "CELLS", cells.per_piece);
            define(&mut text, "IS_GLOBAL", u8::from(space == "global"));
            text += include_str!("../runtime/races.cl");
        }
        text + include_str!("../runtime/barriers.cl")
    }

    fn constants(&self) -> [(&'static str, u64); 19] {
        let (variant, traits) = (self.variant, &self.analysis.traits);
        let Cells { piece, per_piece } = self.local_cells;
        [
            ("GLOBAL", 1),
            ("CONSTANT", 2),
            ("LOCAL", 4),
            ("OBJECTS", self.analysis.objects.len().max(1) as u64),
            ("ITEM_BITS", ITEM_BITS.into()),
            ("MAX_MARK_BITS", MAX_MARK_BITS.into()),
            ("MARK_BITS", self.sites.mark_bits().into()),
            ("LOCAL_PIECE", piece),
            ("LOCAL_CELLS", per_piece),
            ("LOCAL_SHADOW_IS_LOCAL", (!variant.is_local_shadow_global).into()),
            ("RACES", variant.checks.races.into()),
            ("HAS_BARRIERS", self.checks_barriers().into()),
            ("IS_CPU", variant.is_cpu.into()),
            ("MAY_RUN_TWICE", (variant.is_cpu && self.has_barriers()).into()),
            ("HAS_LOOP_LIMIT", variant.has_loop_limit.into()),
            // On a CPU one takes as long as dozens of plain accesses.
            ("HAS_CHEAP_ATOMICS", (variant.has_long_atomics && !variant.is_cpu).into()),
            ("HAS_GENERIC_POINTERS", traits.has_generic_pointers.into()),
            ("MAY_REACH_OTHER_MEMORY", traits.may_reach_other_memory.into()),
            ("NULL_PAGE", report::NULL_PAGE),
        ]
    }

    fn each_object(&self) -> String {
        let mut text = String::new();
        for (index, object) in self.analysis.objects.iter().enumerate() {
            let space = match object.space {
                _ if object.is_image => continue,
                Space::Local => "LOCAL",
                Space::Constant => "CONSTANT",
                _ => "GLOBAL",
            };
            _ = write!(text, "DO({index}, CLTAP_{space}) ");
        }
        text
    }
}

fn define(text: &mut String, name: &str, value: impl Display) {
    _ = writeln!(text, "#define CLTAP_{name} {value}");
}
