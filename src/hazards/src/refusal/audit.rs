//! Gathers the conditions that a call breaks, and picks the one to give.

use cltap_model::CallRef;

use crate::KernelLine;

/// What sort of reason it is, which decides whose fault the refusal is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    /// A rule that holds on every device.
    Rule,
    /// Such a rule, of the sort that a program breaks when it overlooks an earlier failure.
    Sequel,
    /// A limit of this device's, or a feature that it lacks.
    Limit,
    /// Some versions of the specification have the rule, and others do not.
    Disputed,
    /// The compiler's word.
    Source,
    /// Which drivers and devices the machine has.
    Installation,
    /// How much memory is free, or what has gone wrong before.
    Circumstance,
    NoneBroken,
}

pub struct Reason {
    pub ground: Ground,
    /// The one that the specification has for it.
    pub error: i32,
    pub text: String,
    /// Earlier calls that play a part.
    pub calls: Vec<(CallRef, String)>,
    /// Lines of the program's source, each with what is wrong there.
    pub lines: Vec<(KernelLine, String)>,
    pub remarks: Vec<String>,
}

impl Reason {
    pub fn new(ground: Ground, error: i32, text: String) -> Reason {
        Reason { ground, error, text, calls: Vec::new(), lines: Vec::new(), remarks: Vec::new() }
    }

    pub fn remark(&mut self, text: impl Into<String>) -> &mut Reason {
        self.remarks.push(text.into());
        self
    }

    pub fn call(&mut self, call: Option<CallRef>, text: String) -> &mut Reason {
        self.calls.extend(call.map(|call| (call, text)));
        self
    }
}

pub struct Audit {
    /// What the driver gave.
    status: i32,
    broken: Vec<Reason>,
    /// Conditions that some drivers or versions do not have. One counts only if `status` is its error.
    suspected: Vec<Reason>,
    has_doubt: bool,
}

fn add(list: &mut Vec<Reason>, ground: Ground, error: i32, text: String) -> &mut Reason {
    let position = list.len();
    list.push(Reason::new(ground, error, text));
    &mut list[position]
}

impl Audit {
    pub fn new(status: i32) -> Audit {
        Audit { status, broken: Vec::new(), suspected: Vec::new(), has_doubt: false }
    }

    pub fn broken(&mut self, ground: Ground, error: i32, text: impl Into<String>) -> &mut Reason {
        add(&mut self.broken, ground, error, text.into())
    }

    pub fn rule(&mut self, error: i32, text: impl Into<String>) -> &mut Reason {
        self.broken(Ground::Rule, error, text)
    }

    pub fn sequel(&mut self, error: i32, text: impl Into<String>) -> &mut Reason {
        self.broken(Ground::Sequel, error, text)
    }

    pub fn limit(&mut self, error: i32, text: impl Into<String>) -> &mut Reason {
        self.broken(Ground::Limit, error, text)
    }

    /// For what may be legal. It is the reason only if the driver has given this very error.
    pub fn suspect(&mut self, ground: Ground, error: i32, text: impl Into<String>) -> &mut Reason {
        add(&mut self.suspected, ground, error, text.into())
    }

    /// Some condition cannot be decided.
    pub fn doubt(&mut self) {
        self.has_doubt = true;
    }

    /// Whether the call meets all that was checked, and all could be.
    pub fn is_certain(&self) -> bool {
        !self.has_doubt && self.broken.is_empty() && self.suspected.is_empty()
    }

    /// The first with the driver's error, or else the first that is surely broken.
    pub fn into_best(self) -> Option<Reason> {
        let is_named = |reason: &Reason| reason.error == self.status;
        let (named, others): (Vec<_>, Vec<_>) = self.broken.into_iter().partition(is_named);
        let suspected = self.suspected.into_iter().filter(is_named);
        named.into_iter().chain(suspected).chain(others).next()
    }
}
