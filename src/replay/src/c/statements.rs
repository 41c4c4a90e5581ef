//! Calls and comparisons as C statements.

use cltap_api::cl::CL_MEM_OBJECT_IMAGE1D_ARRAY;
use cltap_api::{Element, Extent, Group, Image, Kind, Returns, Role, Scalar, Type};
use rustc_hash::FxHashMap;

use super::Program;
use super::literals::{array, invocation, scalar, type_of};
use crate::Result;
use crate::plan::{
    Area, Base, Call, Expect, Expected, Memory, Older, Place, Returned, Unset, Value,
};

/// What the driver has given, by call.
#[derive(Default)]
pub struct Spaces {
    /// By the number of the call that made them.
    allocations: FxHashMap<u64, String>,
    /// By that number too, with their recorded row pitches.
    mapped_images: FxHashMap<u64, (Image, u64)>,
    pub has_allocations: bool,
}

impl Spaces {
    pub fn name(&self, call_number: u64) -> String {
        self.allocations
            .get(&call_number)
            .cloned()
            .unwrap_or_else(|| format!("mapped_{call_number}"))
    }
}

impl Program<'_> {
    /// The statements that prepare for a call, and those that make it.
    pub(super) fn call(&mut self, call_number: u64, call: &Call) -> Result<[Vec<String>; 2]> {
        let function = call.function;
        let mut before = Vec::new();
        let mut after = Vec::new();
        let label = format!("\"#{call_number} {}\"", function.name);
        for (area, content) in &call.stores {
            let area = self.area(area, &mut before);
            let file = self.folder.file(content, call_number, "sent")?;
            before.push(format!("put({area}, \"{file}\");"));
        }
        match (call.result, call.args.first().and_then(Value::object)) {
            (Expected::Ended(status), Some(event)) => {
                let event = self.object(event);
                let status = scalar(Scalar::Enum(Group::STATUS), status as u64);
                return Ok([
                    before,
                    vec![format!("\npoll_until_over({label}, {event}, {status});")],
                ]);
            }
            (Expected::Answer(_) | Expected::Ended(_), _) => return Ok([before, Vec::new()]),
            _ => self.calls += 1,
        }
        let title = format!("\n/* #{call_number}{} */", self.report.on_call(call_number, call));
        call.headers.iter().try_for_each(|(path, content)| self.folder.copy(path, content))?;
        let arguments = (0..call.args.len())
            .map(|at| self.argument(call_number, call, at, [&mut before, &mut after]));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;

        let target = self.target(call_number, call, &mut after);
        let assigned = match (&target, function.returns) {
            (Some(target), _) => format!("{target} = "),
            (None, Returns::Status) => "status = ".into(),
            (None, _) => String::new(),
        };
        let statement =
            invocation(&format!("{assigned}{}", self.function(function)), &arguments, ";");
        let mut made = vec![self.on_any_version(call_number, call, statement, &assigned)?];
        let has_status = function.returns == Returns::Status || function.errcode.is_some();
        let expected = |status| scalar(Scalar::Enum(Group::ERROR), status as u64);
        made.extend(match (call.result, &target) {
            (Expected::Status(status), _) if has_status => {
                Some(format!("check({label}, status, {});", expected(status)))
            }
            (Expected::Status(_), Some(target)) => {
                Some(format!("check_pointer({label}, {target}, 1);"))
            }
            (Expected::Null, Some(target)) => Some(format!("check_pointer({label}, {target}, 0);")),
            _ => None,
        });
        made.extend(after);
        let first_lines = if call.apart { &mut made } else { &mut before };
        first_lines.insert(0, title);
        Ok([before, made])
    }

    /// A link that fails may give a program or none, so that program's release is left out.
    pub(super) fn is_on_failed_link(&self, call: &Call) -> bool {
        let program =
            call.args.first().and_then(Value::object).filter(|id| id.kind == Kind::Program);
        matches!(call.function.role, Role::Retain | Role::Release)
            && program
                .is_some_and(|id| !self.declared.contains(&format!("program_{}", id.number())))
    }

    /// Adds to the call's `statement` what a platform of OpenCL 1.2 does in its place.
    fn on_any_version(
        &mut self,
        call_number: u64,
        call: &Call,
        statement: String,
        assigned: &str,
    ) -> Result<String> {
        let Some((major, minor)) = call.function.version().filter(|&version| version > (1, 2))
        else {
            return Ok(statement);
        };
        let otherwise = match call.in_opencl_1_2() {
            Some(Older::Instead(older)) => {
                let argument =
                    |at| self.argument(call_number, &older, at, [&mut Vec::new(), &mut Vec::new()]);
                let arguments = (0..older.args.len()).map(argument).collect::<Result<Vec<_>>>()?;
                invocation(&format!("{assigned}{}", older.function.name), &arguments, ";")
            }
            Some(Older::LeaveOut) if call.result == Expected::Status(0) => {
                "status = CL_SUCCESS;".into()
            }
            _ => {
                let need = format!("require_version({major}, {minor});");
                if self.declared.insert(need.clone()) {
                    self.preparations.push(need);
                }
                return Ok(statement);
            }
        };
        let [newer, older] = [statement, otherwise].map(|lines| lines.replace('\n', "\n    "));
        Ok(format!("if (has_version({major}, {minor}))\n    {newer}\nelse\n    {older}"))
    }

    fn argument(
        &mut self,
        call_number: u64,
        call: &Call,
        index: usize,
        [before, after]: [&mut Vec<String>; 2],
    ) -> Result<String> {
        let param = &call.function.params[index];
        let value = &call.args[index];
        if let Some(text) = self.sync_point_argument(call, &param.name) {
            return Ok(text);
        }
        let keeps_event = Some(index) == call.function.event
            && call.settles
            && self.plan.needs_event(self.position(call_number));
        let done = keeps_event.then(|| self.variable("cl_event", format!("done_{call_number}")));
        Ok(match (value, param.shape.ty, done) {
            (_, Type::Errcode, _) => "&status".into(),
            (Value::Null, _, Some(done)) => format!("&{done}"),
            (Value::Made { room: 1, objects }, _, done) if objects.len() == 1 => {
                let object = self.object(objects[0]);
                after.extend(done.map(|done| format!("clRetainEvent({done} = {object});")));
                format!("&{object}")
            }
            (Value::Made { room, objects }, Type::Array(Element::Scalar(handle), _), _) => {
                let name = format!("made_{call_number}_{index}");
                let made = self.declare(name, |name| {
                    format!("static {} {name}[{}];", type_of(handle), room + 1)
                });
                for (position, &id) in objects.iter().enumerate() {
                    after.push(format!("{} = {made}[{position}];", self.object(id)));
                }
                made
            }
            (Value::Room(_), ..) if param.name.ends_with("_pitch") => {
                format!(
                    "&{}",
                    self.variable(
                        "size_t",
                        format!("{}_{call_number}", &param.name["image_".len()..])
                    )
                )
            }
            (Value::List(strings), Type::Array(Element::Text(Some(_)), _), _)
                if strings.len() == 1 =>
            {
                let Value::Text(source) = &strings[0] else {
                    return self.value(call_number, param.shape.ty, value);
                };
                let name = call
                    .made()
                    .next()
                    .map_or(format!("source_{call_number}"), |id| self.object(id))
                    + ".cl";
                self.folder.write(&name, source)?;
                format!("(const char *[]){{load(\"{name}\")}}")
            }
            (Value::Place(place), ..) if call.function.role != Role::Unmap => {
                self.require_pitch(place.base, before);
                self.place(*place)
            }
            _ => self.value(call_number, param.shape.ty, value)?,
        })
    }

    /// A number that no call gave stays, for the driver to refuse.
    fn sync_point_argument(&mut self, call: &Call, param: &str) -> Option<String> {
        let points = call.sync_points.as_ref()?;
        let name = |recorded| format!("sync_point_{}_{recorded}", points.command_buffer.number());
        let given = |&recorded: &u64| {
            Some(name(recorded))
                .filter(|name| self.declared.contains(name))
                .unwrap_or(recorded.to_string())
        };
        match param {
            "sync_point" => Some(format!("&{}", self.variable("cl_uint", name(points.made?)))),
            "sync_point_wait_list" if !points.awaited.is_empty() => {
                Some(array("cl_uint", &points.awaited.iter().map(given).collect::<Vec<_>>()))
            }
            _ => None,
        }
    }

    /// The variable that takes what the call returns.
    fn target(&mut self, call_number: u64, call: &Call, after: &mut Vec<String>) -> Option<String> {
        let Returns::Value(returned) = call.function.returns else { return None };
        let space = Place { base: Base::Space(self.position(call_number)), offset: 0 };
        let (name, id, memory) = match call.returns {
            Returned::Nothing => {
                (self.variable(type_of(returned), format!("result_{call_number}")), None, None)
            }
            Returned::Object(id, memory) => (self.object(id), Some(id), memory),
            Returned::Mapping { extent, image } => {
                self.spaces
                    .mapped_images
                    .extend(image.map(|image| (call_number, (image.0, extent.row_pitch))));
                (self.place(space), None, None)
            }
            Returned::Allocation { id, memory, address } => {
                self.spaces.allocations.insert(call_number, format!("svm_{}", id.number()));
                self.spaces.has_allocations = true;
                after.push(format!(
                    "allocated({}, {}, {address:#x});",
                    self.place(space),
                    memory.size
                ));
                (self.place(space), Some(id), Some(memory))
            }
        };
        let context = call.args.first().and_then(Value::object);
        if let Some((Memory { size, image, is_fresh: true }, context)) = memory.zip(context)
            && let Some(id) = id
        {
            let object = format!("{}, {name}, {}", self.object(context), id.number());
            after.push(match image.map(|image| image.size) {
                Some([x, y, z]) => {
                    format!("unset_image({object}, {x}, {y}, {z}, {size});")
                }
                None if id.kind == Kind::Svm => format!("unset_svm({object}, {size});"),
                None => format!("unset_buffer({object}, {size});"),
            });
        }
        Some(name)
    }

    /// The variables that hold a mapped image's pitches, from row to row and from slice to slice.
    fn pitches(&mut self, call_number: u64, image: Image) -> [String; 2] {
        let is_layered = image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
        let row = self.variable(
            "size_t",
            format!("{}_pitch_{call_number}", if is_layered { "slice" } else { "row" }),
        );
        [
            row,
            Some(format!("slice_pitch_{call_number}"))
                .filter(|name| self.declared.contains(name))
                .unwrap_or("0".into()),
        ]
    }

    fn require_pitch(&mut self, base: Base, lines: &mut Vec<String>) {
        let Base::Space(position) = base else { return };
        let call_number = self.plan.number(position);
        if let Some(&(image, recorded)) = self.spaces.mapped_images.get(&call_number) {
            lines.push(format!(
                "require_pitch({}, {recorded});",
                self.pitches(call_number, image)[0]
            ));
        }
    }

    fn area(&mut self, area: &Area, lines: &mut Vec<String>) -> String {
        let Extent { offset, width, rows, slices, row_pitch, slice_pitch } = area.extent;
        let start = self.place(Place { base: area.base, offset });
        let map = match area.base {
            Base::Space(position) if area.is_mapped_image => Some(self.plan.number(position)),
            _ => None,
        };
        let [row_pitch, slice_pitch] = match map {
            Some(call_number) if self.spaces.mapped_images.contains_key(&call_number) => {
                self.pitches(call_number, self.spaces.mapped_images[&call_number].0)
            }
            _ => {
                self.require_pitch(area.base, lines);
                if rows == 1 && slices == 1 {
                    return format!("bytes({start}, {width})");
                }
                [row_pitch, slice_pitch].map(|pitch| pitch.to_string())
            }
        };
        format!("box({start}, {width}, {rows}, {slices}, {row_pitch}, {slice_pitch})")
    }

    pub(super) fn expect(&mut self, call_number: u64, expect: &Expect) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        let origin = &expect.origin;
        if origin.uploaded.is_some() {
            self.folder.data.take_out(&expect.content)?;
        }
        let file = match (expect.upload_if_other(&self.folder.data)?, &origin.uploaded) {
            (Some(sent), Some((upload, _))) => {
                lines.push(
                    "/* This should give back what was uploaded. In the recording it did not. */"
                        .into(),
                );
                let recorded = self.folder.file(&expect.content, call_number, "recorded")?;
                let file = if upload.size() == sent.len() as u64 {
                    self.folder.file(upload, call_number, "sent")?
                } else {
                    let name = format!("data/expected_{call_number}.bin");
                    self.folder.write(&name, &sent).map(|()| name)?
                };
                self.report.on_wrong_read(
                    call_number,
                    (expect, self.plan.type_of(self.position(call_number), origin)),
                    &sent,
                    &self.folder.data,
                    [&file, &recorded],
                )?;
                file
            }
            _ => self.folder.file(&expect.content, call_number, "expected")?,
        };
        let pixel_size = origin.image.and_then(|image| image.pixel_size()).unwrap_or(0);
        let label = format!("\"#{call_number} {}\"", origin.function);
        let arguments = [
            label,
            self.area(&expect.area, &mut lines),
            format!("\"{file}\""),
            self.element_type(call_number, origin),
            pixel_size.to_string(),
            match origin.unset {
                Unset::None => "NONE_UNSET",
                Unset::Any => "ANY_UNSET",
                Unset::NotAll => "SOME_UNSET",
                Unset::NotAllOnRecordedDevice => "SOME_UNSET_ON_RECORDED_DEVICE",
                Unset::AnyOnRecordedDevice => "ANY_UNSET_ON_RECORDED_DEVICE",
            }
            .into(),
        ];
        lines.push(invocation("expect", &arguments, ";"));
        Ok(lines)
    }
}
