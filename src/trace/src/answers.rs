//! What the library learns from the driver about a call that has failed.

use serde::{Deserialize, Serialize};

/// A question that the driver refuses leaves none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub object: u64,
    pub question: Question,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    /// A `param_name` of the object's `clGet*Info`.
    Info(u32),
    /// The same about a kernel or a program on one device.
    InfoOnDevice { name: u32, device: u64 },
    /// How a kernel declares this argument, as in `global float* pixels`.
    Declaration(u32),
    /// The channel order and type of each format that a context has for the image of this call.
    ImageFormats,
    /// The bytes that the answer to the program's own query takes. No number if the driver has none.
    SizeOfAnswer,
    /// The `cl_device_type` of each of a platform's devices.
    DeviceTypes,
    /// The positions of the call's outputs that are null. Its object is 0.
    NullOutputs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Numbers(Vec<u64>),
    Text(String),
}

/// The answers without the words of the program's source.
pub fn stripped(answers: &[Answer]) -> Vec<Answer> {
    let is_source = |answer: &&Answer| matches!(answer.question, Question::Declaration(_));
    answers.iter().filter(|answer| !is_source(answer)).cloned().collect()
}

/// An error in a build log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BuildError {
    pub message: String,
    /// A header, or what `#line` names. `None` for the program's own source.
    pub file: Option<String>,
    /// From 1, or 0 where the log gives none.
    pub line: u32,
    pub column: u32,
    /// That line of the source.
    pub text: Option<String>,
}
