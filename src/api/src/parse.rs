//! The parser of descriptions. Traces carry theirs, so the text may come from anyone.

use crate::function::{Api, Blocks, Function, Operands, Region, Returns, Role, Struct, Use};
use crate::types::{Content, Count, Element, Flow, Kind, Param, Scalar, Shape, Type};

type Parsed<T> = Result<T, String>;

const MAX_PARAMS: usize = 16;
const MAX_FUNCTIONS: usize = 4096;
/// Structs may only hold earlier structs, so this also bounds their nesting.
const MAX_STRUCTS: usize = 64;
const MAX_SHORTHANDS: usize = 64;
const MAX_LINE: usize = 2048;

const ROLES: [(&str, Role); 21] = [
    ("retain", Role::Retain),
    ("release", Role::Release),
    ("build", Role::Build),
    ("set_arg", Role::SetArg),
    ("launch", Role::Launch),
    ("marker", Role::Marker),
    ("barrier", Role::Barrier),
    ("map", Role::Map),
    ("unmap", Role::Unmap),
    ("allocate", Role::Allocate),
    ("free", Role::Free),
    ("flush", Role::Flush),
    ("finish", Role::Finish),
    ("wait", Role::Wait),
    ("set_status", Role::SetStatus),
    ("wait_semaphores", Role::WaitSemaphores),
    ("signal_semaphores", Role::SignalSemaphores),
    ("wrap", Role::Wrap),
    ("acquire", Role::Acquire),
    ("unacquire", Role::Unacquire),
    ("lookup", Role::Lookup),
];

impl Api {
    /// Parses a description; the error names the line and what is wrong with it.
    pub fn parse(text: &str) -> Parsed<Api> {
        let mut parser = Parser::default();
        for (index, line) in text.lines().enumerate() {
            parser.line(line.trim()).map_err(|cause| format!("line {}: {cause}", index + 1))?;
        }
        Ok(parser.api)
    }
}

#[derive(Default)]
struct Parser<'a> {
    api: Api,
    shorthands: Vec<(&'a str, &'a str)>,
    callbacks: Vec<(&'a str, u16)>,
    section: &'a str,
    sharing: Option<&'a str>,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str) -> Parsed<()> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        if line.len() > MAX_LINE
            || !line.bytes().all(|byte| matches!(byte, b' '..=b'~'))
            || self.api.functions.len() == MAX_FUNCTIONS
            || self.api.structs.len() == MAX_STRUCTS
            || self.shorthands.len() == MAX_SHORTHANDS
        {
            return Err("too long, too many entries, or not printable ASCII".into());
        }
        if let Some(rest) = line.strip_prefix("let ") {
            self.shorthands.push(split(rest, " = ")?);
        } else if let Some(rest) = line.strip_prefix('[') {
            let (section, rest) = split(rest, "]")?;
            self.section = section;
            self.sharing = rest.strip_prefix(" sharing=");
        } else if let Some(rest) = line.strip_prefix("struct ") {
            let (name, fields, _) = self.signature(rest)?;
            if fields.is_empty() || !fields.iter().all(|field| field.shape.is_input()) {
                return Err("a struct needs fields, all of them inputs".into());
            }
            self.api.structs.push(Struct { name: name.into(), fields });
        } else {
            let mut function = self.function(line)?;
            function.inputs = Operands::among(&function.params, true);
            function.outputs = Operands::among(&function.params, false);
            self.api.functions.push(function);
        }
        Ok(())
    }

    /// Splits `name(params)rest`.
    fn signature(&self, text: &'a str) -> Parsed<(&'a str, Vec<Param>, &'a str)> {
        let (name, rest) = split(text, "(")?;
        let (list, rest) = rest.rsplit_once(')').ok_or("expected \")\"")?;
        let expand = |item| self.shorthands.iter().find(|s| s.0 == item).map_or(item, |s| s.1);
        let items: Vec<_> = (list.split(',').map(|item| expand(item.trim_start())))
            .flat_map(|items| items.split(','))
            .map(str::trim_start)
            .filter(|item| !item.is_empty())
            .map(|item| item.split_once(':').unwrap_or((item, item)))
            .take(MAX_PARAMS + 1)
            .collect();
        if items.len() > MAX_PARAMS {
            return Err(format!("more than {MAX_PARAMS} parameters"));
        }
        let find = |name: &str| {
            let position = items.iter().position(|item| item.0 == name);
            position.map(|index| index as u8).ok_or_else(|| format!("no parameter {name:?}"))
        };
        let param = |&(name, ty): &(&str, &str)| {
            Ok(Param { name: identifier(name)?.into(), shape: self.shape(ty.trim(), &find)? })
        };
        Ok((identifier(name)?, items.iter().map(param).collect::<Parsed<_>>()?, rest))
    }

    fn shape(&self, text: &str, find: &dyn Fn(&str) -> Parsed<u8>) -> Parsed<Shape> {
        let (flow, text) = text.split_once(' ').unwrap_or(("", text));
        let (ty, actual) = match text.strip_suffix(']') {
            Some(text) => {
                let (item, count) = split(text, "[")?;
                let (count, actual) = count
                    .split_once('/')
                    .map_or((count, None), |(count, actual)| (count, Some(actual)));
                let count =
                    count.parse().map(Count::Fixed).or_else(|_| find(count).map(Count::Param))?;
                (self.sequence(item, count, find)?, actual.map(find).transpose()?)
            }
            None => (self.single(text)?, None),
        };
        let flow = match (flow, ty) {
            ("", Type::Errcode) => Flow::Out(None),
            ("", _) => Flow::In,
            ("out", Type::Array(..) | Type::Bytes(..)) => Flow::Out(actual),
            ("new", Type::Array(..)) => Flow::New(actual),
            _ => return Err(format!("{flow:?} does not apply to {text:?}")),
        };
        Ok(Shape { ty, flow })
    }

    fn single(&self, text: &str) -> Parsed<Type> {
        Ok(match (text, enclosed(text, "callback<", '>')) {
            ("text", _) => Type::Text,
            ("errcode", _) => Type::Errcode,
            ("properties", _) => Type::Properties(Scalar::Size),
            ("properties64", _) => Type::Properties(Scalar::Ulong),
            (_, Some(name)) => {
                let callback = self.callbacks.iter().find(|callback| callback.0 == name);
                Type::Callback(callback.ok_or_else(|| format!("no callback {name:?}"))?.1)
            }
            _ => Type::Scalar(scalar(text)?),
        })
    }

    fn sequence(
        &self,
        item: &str,
        count: Count,
        find: &dyn Fn(&str) -> Parsed<u8>,
    ) -> Parsed<Type> {
        let by_name = |name| self.api.structs.iter().position(|s| s.name == name).map(|i| i as u8);
        Ok(if item == "bytes" {
            Type::Bytes(Content::Raw, count)
        } else if item == "argument" {
            Type::Bytes(Content::Argument, count)
        } else if let Some(token) = enclosed(item, "info(", ')') {
            Type::Bytes(Content::Info(find(token)?), count)
        } else if item == "text" {
            Type::Array(Element::Text(None), count)
        } else if let Some(lengths) = enclosed(item, "text(", ')') {
            Type::Array(Element::Text(Some(find(lengths)?)), count)
        } else if let Some(index) = item.strip_prefix('*').and_then(by_name) {
            Type::Array(Element::StructPointer(index), count)
        } else if let Some(index) = by_name(item) {
            Type::Array(Element::Struct(index), count)
        } else {
            Type::Array(Element::Scalar(scalar(item)?), count)
        })
    }

    fn function(&mut self, line: &'a str) -> Parsed<Function> {
        let (signature, traits) = line.split_once('|').unwrap_or((line, ""));
        let (name, params, rest) = self.signature(signature)?;
        let position = |test: &dyn Fn(Shape) -> bool| params.iter().position(|p| test(p.shape));
        let events = |flow, shape: Shape| {
            let element = Element::Scalar(Scalar::Handle(Kind::Event));
            shape.flow == flow && matches!(shape.ty, Type::Array(found, _) if found == element)
        };
        let mut function = Function {
            id: self.api.functions.len(),
            name: name.into(),
            returns: match rest.trim() {
                "" => Returns::Status,
                "-> void" => Returns::Void,
                other => Returns::Value(scalar(split(other, "-> ")?.1)?),
            },
            origin: self.section.into(),
            sharing: self.sharing.map(Into::into),
            enqueues: name.starts_with("clEnqueue"),
            queue: position(&|shape| shape.ty == Type::Scalar(Scalar::Handle(Kind::Queue))),
            wait_list: position(&|shape| events(Flow::In, shape)),
            event: position(&|shape| events(Flow::New(None), shape)),
            global_size: params.iter().position(|param| param.name == "global_work_size"),
            errcode: position(&|shape| shape.ty == Type::Errcode),
            counted_output: (params.iter().enumerate())
                .find_map(|(index, p)| Some((index, p.shape.actual_count()?.into()))),
            params,
            ..Function::default()
        };
        if function.version().is_some() {
            function.export = Some(function.origin.clone());
        }
        if self.section == "callbacks" {
            function.role = Role::Callback;
            self.callbacks.push((name, function.id as u16));
        }
        traits.split_whitespace().try_for_each(|word| apply_trait(&mut function, word))?;
        Ok(function)
    }
}

fn apply_trait(function: &mut Function, word: &str) -> Parsed<()> {
    let find = |name: &str| function.param(name).ok_or_else(|| format!("no parameter {name:?}"));
    let unknown = || format!("bad trait {word:?}");
    match word.split_once('=').unwrap_or((word, "")) {
        ("blocks", "") => function.blocks = Blocks::Always,
        ("blocks", param) => function.blocks = Blocks::If(find(param)?),
        ("poll", "") => function.poll = true,
        ("hot", "") => function.hot = true,
        ("slot", slot) => function.slot = Some(slot.parse().map_err(|_| unknown())?),
        ("export", version) => function.export = Some(version.into()),
        ("before", version) => {
            let parts: Vec<u32> =
                version.split('.').flat_map(str::parse::<u8>).map(u32::from).collect();
            let [major, minor, patch] = parts[..] else { return Err(unknown()) };
            function.before = Some(major << 22 | minor << 12 | patch);
        }
        ("surface", list) => function.surface = list.split(',').map(find).collect::<Parsed<_>>()?,
        ("reads", text) => function.regions.push(region(Use::Reads, text, &find)?),
        ("writes", text) => function.regions.push(region(Use::Writes, text, &find)?),
        ("maps", text) => function.regions.push(region(Use::Maps, text, &find)?),
        _ => function.role = ROLES.iter().find(|role| role.0 == word).ok_or_else(unknown)?.1,
    }
    Ok(())
}

fn region(usage: Use, text: &str, find: &dyn Fn(&str) -> Parsed<usize>) -> Parsed<Region> {
    let (base, parts) = text.split_once(',').unwrap_or((text, ""));
    let part =
        |key: &str| parts.split(',').find_map(|part| part.strip_prefix(key)).map(find).transpose();
    Ok(Region {
        usage,
        base: find(base)?,
        at: part("at:")?,
        size: part("size:")?,
        origin: part("origin:")?,
        region: part("region:")?,
        row: part("row:")?,
        slice: part("slice:")?,
        pixels: part("pixels:")?,
    })
}

fn scalar(text: &str) -> Parsed<Scalar> {
    Scalar::from_name(text).ok_or_else(|| format!("unknown type {text:?}"))
}

/// Names from a trace's description reach terminals and source code unquoted.
fn identifier(text: &str) -> Parsed<&str> {
    let valid = !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    valid.then_some(text).ok_or_else(|| format!("bad name {text:?}"))
}

fn enclosed<'a>(text: &'a str, open: &str, close: char) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn split<'a>(text: &'a str, separator: &str) -> Parsed<(&'a str, &'a str)> {
    text.split_once(separator).ok_or_else(|| format!("expected {separator:?}"))
}
