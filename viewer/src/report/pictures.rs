//! The pictures of a finding: what its images held before and after, and the difference.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use cltap_hazards::{Finding, count};

use crate::Viewer;
use crate::data::{Picture, Piece, Role, Source, Viewport};
use crate::name::Name;

/// Larger pictures are thinned out to this.
const MAX_SIDE: u64 = 640;
const MAX_OBJECTS: usize = 3;

fn figure(
    out: &mut String,
    picture: &Picture,
    other: Option<&Picture>,
    caption: &str,
) -> Result<()> {
    let step = picture.size[0].max(picture.size[1]).div_ceil(MAX_SIDE);
    let [width, height] = [0, 1].map(|axis| picture.size[axis].div_ceil(step) as u16);
    let view = Viewport { x: 0, y: 0, slice: 0, width, height, step: step as u32 };
    let mut encoded = Vec::new();
    let mut encoder = png::Encoder::new(&mut encoded, width.into(), height.into());
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(&picture.draw(
        other,
        view,
        &picture.default_look(),
    )?)?;
    write!(
        out,
        "<figure><img alt=\"\" src=\"data:image/png;base64,{}\">",
        BASE64_STANDARD.encode(encoded)
    )?;
    Ok(writeln!(out, "<figcaption>{caption}</figcaption></figure>")?)
}

impl Viewer {
    pub(super) fn write_pictures(&self, out: &mut String, finding: &Finding) -> Result<()> {
        let Some(&last) = finding.calls.last() else { return Ok(()) };
        let mut objects = BTreeSet::new();
        for &seq in finding.calls.iter().take(10) {
            let used = self.index().at_call(seq, |walker, call| walker.facts(call).objects);
            // A flight recorder may have dropped the call.
            objects.extend(used.unwrap_or_default());
        }
        let shown = objects.into_iter().map(|object| (object, self.latest_images(object, last)));
        for (object, pieces) in shown.filter(|shown| !shown.1.is_empty()).take(MAX_OBJECTS) {
            out.push_str("<div class=pictures>");
            if let Err(error) = self.write_images(out, object, &pieces) {
                writeln!(out, "<p class=dim>No picture of {object}: {}</p>", super::Text(error))?;
            }
            out.push_str("</div>\n");
        }
        Ok(())
    }

    /// The object's last two up to a call, or else its first two.
    fn latest_images(&self, object: Name, seq: u64) -> Vec<Piece> {
        let index = self.index();
        let pieces = index.catalog.pieces.get(&object).into_iter().flatten();
        let images: Vec<_> = pieces.filter(|piece| piece.layout.image.is_some()).collect();
        let first = images.partition_point(|piece| piece.seq <= seq).saturating_sub(2);
        images.into_iter().skip(first).take(2).cloned().collect()
    }

    fn write_images(&self, out: &mut String, object: Name, pieces: &[Piece]) -> Result<()> {
        let open = |piece: &Piece, pitches| {
            Picture::new(self.blob(Source::Piece(object, piece.number))?, pitches)
        };
        for piece in pieces {
            let role = match piece.role {
                Role::Before => "before",
                Role::Uploaded => "uploaded by",
                Role::After => "after",
                Role::ReadBack => "read back by",
            };
            figure(
                out,
                &open(piece, None)?,
                None,
                &format!("{object} {role} #{}", self.index().numbering.number(piece.seq)),
            )?;
        }
        let [earlier, later] = pieces else { return Ok(()) };
        let original = open(earlier, None)?;
        let result = open(later, None)?;
        if original.size == result.size {
            let survey = result.survey(Some(&original), &result.default_look())?;
            let caption =
                format!("{} of {} pixels differ", count(survey.differing), count(survey.total));
            figure(out, &result, Some(&original), &caption)?;
        }
        if let Some(pitches) = later.fitted {
            let caption = format!(
                "#{} with the wrong pitch undone",
                self.index().numbering.number(later.seq)
            );
            figure(out, &open(later, Some(pitches))?, None, &caption)?;
        }
        Ok(())
    }
}
