//! clang's syntax tree, as much of it as the checks need.

use std::ops::Range;

use serde::{Deserialize, Deserializer};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
pub enum Kind {
    ArraySubscriptExpr,
    AtomicExpr,
    AttributedStmt,
    BinaryOperator,
    BlockExpr,
    BreakStmt,
    CStyleCastExpr,
    CallExpr,
    CaseStmt,
    CompoundAssignOperator,
    CompoundStmt,
    ConditionalOperator,
    ConstantExpr,
    ContinueStmt,
    DeclRefExpr,
    DeclStmt,
    DefaultStmt,
    DoStmt,
    ExtVectorElementExpr,
    FieldDecl,
    ForStmt,
    FunctionDecl,
    GCCAsmStmt,
    GotoStmt,
    IfStmt,
    ImplicitCastExpr,
    InitListExpr,
    IntegerLiteral,
    LabelStmt,
    MemberExpr,
    NoInlineAttr,
    OpenCLIntelReqdSubGroupSizeAttr,
    /// clang 21 has renamed it.
    #[serde(alias = "DeviceKernelAttr")]
    OpenCLKernelAttr,
    ParenExpr,
    ParmVarDecl,
    ReqdWorkGroupSizeAttr,
    ReturnStmt,
    StringLiteral,
    SwitchStmt,
    TypedefDecl,
    UnaryExprOrTypeTraitExpr,
    UnaryOperator,
    VarDecl,
    VecTypeHintAttr,
    WhileStmt,
    WorkGroupSizeHintAttr,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "these are clang's names")]
pub enum Cast {
    AddressSpaceConversion,
    ArrayToPointerDecay,
    BitCast,
    FunctionToPointerDecay,
    IntegralToPointer,
    LValueToRValue,
    NoOp,
    NullToPointer,
    ToVoid,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    /// No two declarations of a unit have the same. It differs from run to run.
    #[serde(deserialize_with = "hexadecimal")]
    pub id: u64,
    pub kind: Kind,
    /// Of a declaration's name.
    loc: Token,
    range: Tokens,
    #[serde(rename = "type", deserialize_with = "plain_type")]
    pub type_name: Box<str>,
    pub name: Box<str>,
    /// Tells overloaded functions apart.
    pub mangled_name: Box<str>,
    pub opcode: Box<str>,
    pub cast_kind: Cast,
    pub is_arrow: bool,
    pub is_postfix: bool,
    pub is_implicit: bool,
    pub inline: bool,
    pub storage_class: Box<str>,
    /// A variable has an initializer, which is its first child.
    pub init: Box<str>,
    pub referenced_decl: Option<Box<Reference>>,
    #[serde(alias = "array_filler")]
    pub inner: Vec<Node>,
}

#[derive(Deserialize)]
pub struct Reference {
    #[serde(deserialize_with = "hexadecimal")]
    pub id: u64,
    #[serde(default)]
    pub name: Box<str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    begin: Token,
    end: Token,
}

/// Its bytes in the text. A token of a built-in macro stands for that macro's name.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Location")]
struct Token(Option<(u32, u32)>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    offset: Option<u32>,
    tok_len: u32,
    included_from: Option<serde::de::IgnoredAny>,
    expansion_loc: Option<Box<Token>>,
}

impl From<Location> for Token {
    fn from(location: Location) -> Token {
        let Location { offset, tok_len, included_from, expansion_loc } = location;
        let offset = offset.filter(|_| included_from.is_none());
        expansion_loc.map_or(Token(offset.map(|start| (start, start + tok_len))), |token| *token)
    }
}

fn hexadecimal<'de, D: Deserializer<'de>>(value: D) -> Result<u64, D::Error> {
    let digits = <&str>::deserialize(value)?.trim_start_matches("0x");
    u64::from_str_radix(digits, 16).map_err(serde::de::Error::custom)
}

/// With a typedef at the top resolved, except that of an enum, which may have no other name.
fn plain_type<'de, D: Deserializer<'de>>(value: D) -> Result<Box<str>, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Names {
        qual_type: Box<str>,
        desugared_qual_type: Option<Box<str>>,
    }
    let Names { qual_type, desugared_qual_type } = Names::deserialize(value)?;
    let is_tagged = ["enum ", "struct ", "union "].iter().any(|tag| qual_type.starts_with(tag));
    Ok(desugared_qual_type.filter(|_| !is_tagged).unwrap_or(qual_type))
}

impl Node {
    /// Its bytes in the text. Empty for what clang has added, or its own header has.
    pub fn range(&self) -> Range<usize> {
        match (self.range.begin.0, self.range.end.0) {
            (Some((start, _)), Some((_, end))) if start <= end => start as usize..end as usize,
            _ => 0..0,
        }
    }

    /// clang ends the range of `(int4)(x)` ahead of its last parenthesis, and so those of all that end
    /// with it.
    pub fn mend_ranges(&mut self, code: &str) {
        self.inner.iter_mut().for_each(|child| child.mend_ranges(code));
        let Range { start, mut end } = self.range();
        if start == end {
            return;
        }
        end = self.inner.iter().map(|child| child.range().end).fold(end, usize::max);
        if self.kind == Kind::CStyleCastExpr {
            let lead = code.get(start..self.child(0).range().start).unwrap_or_default();
            for _ in lead.matches(')').count()..lead.matches('(').count() {
                end += code[end..].find(')').map_or(0, |distance| distance + 1);
            }
        }
        if let Some(last) = &mut self.range.end.0 {
            last.1 = end as u32;
        }
    }

    /// Of a declaration's name, or of a swizzle's.
    pub fn name_range(&self) -> Option<Range<usize>> {
        let (start, end) = self.loc.0.or(self.range.end.0)?;
        Some(start as usize..end as usize)
    }

    /// An empty node if there is none, as for the parts that a `for` leaves out.
    pub fn child(&self, position: usize) -> &Node {
        static NONE: std::sync::LazyLock<Node> = std::sync::LazyLock::new(Node::default);
        self.inner.get(position).unwrap_or(&NONE)
    }

    pub fn children_of(&self, kind: Kind) -> impl Iterator<Item = &Node> {
        self.inner.iter().filter(move |child| child.kind == kind)
    }

    pub fn has_child(&self, kind: Kind) -> bool {
        self.children_of(kind).next().is_some()
    }

    pub fn without_parentheses(&self) -> &Node {
        if self.kind == Kind::ParenExpr { self.child(0).without_parentheses() } else { self }
    }

    pub fn is_cast(&self, cast: Cast) -> bool {
        matches!(self.kind, Kind::ImplicitCastExpr | Kind::CStyleCastExpr) && self.cast_kind == cast
    }

    pub fn is_unary(&self, operator: &str) -> bool {
        self.kind == Kind::UnaryOperator && *self.opcode == *operator
    }

    pub fn is_binary(&self, operator: &str) -> bool {
        self.kind == Kind::BinaryOperator && *self.opcode == *operator
    }

    /// Whether it reads its first child and writes it back.
    pub fn is_update(&self) -> bool {
        self.kind == Kind::CompoundAssignOperator || self.is_unary("++") || self.is_unary("--")
    }

    /// What a name stands for.
    pub fn reference(&self) -> Option<&Reference> {
        let node = self.without_parentheses();
        node.referenced_decl.as_deref().filter(|_| node.kind == Kind::DeclRefExpr)
    }

    /// What a call calls.
    pub fn callee(&self) -> Option<&Reference> {
        // Its only child is the name, whether that decays or is built in.
        (self.kind == Kind::CallExpr).then(|| self.child(0).child(0).reference())?
    }

    pub fn arguments(&self) -> &[Node] {
        self.inner.get(1..).unwrap_or_default()
    }

    pub fn initializer(&self) -> Option<&Node> {
        self.inner.first().filter(|_| self.kind == Kind::VarDecl && !self.init.is_empty())
    }

    /// Itself and all below it, in the order of the text.
    pub fn walk(&self) -> impl Iterator<Item = &Node> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let node = waiting.pop()?;
            waiting.extend(node.inner.iter().rev());
            Some(node)
        })
    }
}
