//! Takes a real trace apart.

use std::path::Path;

use cltap_api::{Element, Returns, Scalar, Type, builtin};
use cltap_hazards::Checker;
use cltap_trace::{Arg, Call, Content, Data, Reader, STACK_MARK, Step, Trace};
use serde_json::json;

use crate::assemble::FIRST_CHUNK;
use crate::{Anatomy, Item, Record, What};

/// Longer traces and more data only slow a fuzzer down.
const MAX_RECORDS: usize = 600;
const MAX_DATA: u64 = 1024;

impl Anatomy {
    pub fn of(path: &Path) -> Anatomy {
        let trace = Trace::open(path).unwrap();
        let data_size = trace.data_bytes().unwrap();
        let mut data = vec![0; data_size.min(MAX_DATA) as usize];
        let start: Content =
            serde_json::from_value(json!({"runs": [[0, data.len()]], "digest": 0})).unwrap();
        Data::open(path).unwrap().read(&start, 0, &mut data).unwrap();
        let header = std::fs::read(path).unwrap();
        let ending = u64::from_le_bytes(header.as_chunks().0[15]);

        let (mut reader, mut records, mut time) = (Reader::new(trace).unwrap(), Vec::new(), 0);
        while let Some(step) = reader.advance().unwrap().filter(|_| records.len() < MAX_RECORDS) {
            let elapsed = reader.time().saturating_sub(time).try_into().unwrap_or(u32::MAX);
            records.push(Record { thread: reader.thread(), elapsed, what: what(&reader, step) });
            time = reader.time();
        }
        Anatomy { ending, records, data, data_size: data_size as u32, ..Anatomy::default() }
    }

    /// The trace as if its first half had been dropped at the size limit.
    pub fn tail_of(path: &Path) -> Anatomy {
        let mut anatomy = Anatomy::of(path);
        let half = anatomy.records.len() / 2;
        let mut checker = Checker::new(Trace::open(path).unwrap(), &[]).unwrap();
        checker.take_steps(half);
        anatomy.records.drain(..half);
        // The first thread resumes at the start of the first chunk, and the others have none.
        let mut bookmark = serde_json::to_value(checker.condense(1000).unwrap()).unwrap();
        let (first, number) =
            (json!({"offset": FIRST_CHUNK, "serial": 1}), anatomy.records[0].thread);
        let threads = bookmark["threads"].as_array_mut().unwrap();
        if !threads.iter().any(|thread| thread["number"] == number) {
            threads.push(json!({"number": number, "open_calls": []}));
        }
        for thread in threads {
            let chunks = if thread["number"] == number { json!([first]) } else { json!([]) };
            *thread = json!({
                "number": thread["number"], "open_calls": thread["open_calls"], "chunks": chunks,
                "position": 0, "recent": vec![0; 128], "ticks": 0, "next": null,
            });
        }
        (bookmark["last"], bookmark["ticks"]) = (first, 0.into());
        Anatomy { checkpoint: serde_json::from_value(bookmark).unwrap(), ..anatomy }
    }
}

fn what(reader: &Reader, step: Step) -> What {
    match step {
        Step::Note => What::Note(reader.note().clone()),
        Step::Enter => {
            let call = reader.call();
            let caller =
                if call.stack == 0 { call.caller } else { STACK_MARK | u64::from(call.stack) };
            let body = [vec![Item::Word(caller)], operands(call, true)].concat();
            What::Call(8 + call.function.id as u64, body)
        }
        Step::Exit => {
            let call = reader.call();
            let mut body = vec![Item::Number(call.status.wrapping_neg() as u32 as u64)];
            if let Returns::Value(returned) = call.function.returns {
                body.push(scalar(returned, Some(call.returned)));
            }
            body.extend(operands(call, false));
            if call.function.poll {
                let span = call.end.unwrap_or(0).saturating_sub(reader.time());
                body.extend([call.repeat, span as u32].map(Item::Tally));
            }
            What::Call(1 + u64::from(call.function.poll), body)
        }
        Step::Abandon | Step::Gap => What::Call(4, Vec::new()),
    }
}

fn operands(call: &Call, inputs: bool) -> Vec<Item> {
    let shapes = call.function.params.iter().map(|param| param.shape).enumerate();
    shapes
        .filter(|(_, shape)| shape.is_input() == inputs && shape.ty != Type::Errcode)
        .map(|(index, shape)| item(shape.ty, call.at(index)))
        .collect()
}

fn scalar(scalar: Scalar, number: Option<u64>) -> Item {
    (if scalar.is_address() { Item::Word } else { Item::Number })(number.unwrap_or(0))
}

fn item(ty: Type, arg: Arg<'_>) -> Item {
    match ty {
        Type::Scalar(of) => scalar(of, arg.number()),
        Type::Callback(_) => scalar(Scalar::Pointer, arg.number()),
        Type::Array(element, _) => pointee(element, arg),
        Type::Properties(entry) => pointee(Element::Scalar(entry), arg),
        Type::Text | Type::Bytes(..) | Type::Errcode => pointee(Element::Text(None), arg),
    }
}

fn pointee(element: Element, arg: Arg<'_>) -> Item {
    let one = |arg: Arg<'_>| match element {
        Element::Scalar(of) => scalar(of, arg.number()),
        Element::Text(_) => pointee(element, arg),
        Element::StructPointer(index) => pointee(Element::Struct(index), arg),
        Element::Struct(index) => {
            let fields = builtin().structs[usize::from(index)].fields.iter().zip(arg.items());
            Item::Fields(fields.map(|(field, arg)| item(field.shape.ty, arg)).collect())
        }
    };
    let is_text = |bytes: &[u8]| bytes.iter().all(|&byte| matches!(byte, b'\n' | b' '..=b'~'));
    match arg.bytes() {
        Some(bytes) if is_text(bytes) => Item::Text(String::from_utf8_lossy(bytes).into()),
        Some(bytes) => Item::Bytes(bytes.into()),
        None if arg.is_list() => Item::List(arg.items().map(one).collect()),
        None if arg.is_null() => Item::Number(0),
        None => Item::Fields(vec![Item::Number(1), Item::Word(arg.unread().unwrap_or(0))]),
    }
}
