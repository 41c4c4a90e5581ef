//! Decides in one pass whether a name is safe to demangle.
//!
//! The demangler backtracks, and cannot be stopped: a hundred crafted bytes would keep it busy for
//! years. So it gets only well-formed names without expressions, whose nesting is limited.

pub const MAX_DEPTH: u32 = 24;
/// Of the parts that the demangler reads again after a failure inside them.
const MAX_RETRIED_DEPTH: u32 = 4;

pub struct Survey<'a> {
    rest: &'a [u8],
    depth: u32,
    retried_depth: u32,
    /// It has a number that tells like-named local types apart, which the demangler leaves out.
    pub has_hidden_number: bool,
}

pub fn of(name: &str) -> Option<Survey<'_>> {
    let rest = name.strip_prefix("_Z")?.as_bytes();
    let mut survey = Survey { rest, depth: 0, retried_depth: 0, has_hidden_number: false };
    if survey.take("TS") { survey.of_type() } else { survey.function() }?;
    survey.rest.is_empty().then_some(survey)
}

/// The functions follow the grammar of the Itanium C++ ABI.
impl<'a> Survey<'a> {
    fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, start: &str) -> Option<()> {
        self.take(start).then_some(())
    }

    fn skip(&mut self, count: usize) -> Option<()> {
        self.rest.split_off(..count).map(drop)
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let count = self.rest.iter().take_while(|byte| wanted(byte)).count();
        self.rest.split_off(..count).unwrap_or_default()
    }

    fn nested(&mut self, part: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then(|| part(self))??;
        self.depth -= 1;
        Some(())
    }

    fn retried(&mut self, part: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.retried_depth += 1;
        (self.retried_depth <= MAX_RETRIED_DEPTH).then(|| part(self))??;
        self.retried_depth -= 1;
        Some(())
    }

    fn until_end(&mut self, item: fn(&mut Self) -> Option<()>) -> Option<()> {
        while !self.take("E") {
            item(self)?;
        }
        Some(())
    }

    /// Such as the `2_` of `S2_`, after this many letters.
    fn index(&mut self, letters: usize) -> Option<()> {
        self.skip(letters)?;
        self.take_while(u8::is_ascii_digit);
        self.expect("_")
    }

    fn function(&mut self) -> Option<()> {
        self.name()?;
        while !matches!(self.rest, [] | [b'E', ..]) {
            self.of_type()?;
        }
        Some(())
    }

    fn of_type(&mut self) -> Option<()> {
        self.nested(|survey| {
            let length = match survey.rest {
                [b'K' | b'V' | b'r' | b'P' | b'R' | b'O', ..] => 1,
                [b'D', b'p', ..] => 2,
                [b'U', b'1'..=b'9', ..] => {
                    survey.skip(1)?;
                    survey.identifier().map(|()| 0)?
                }
                [b'A', ..] => survey.index(1).map(|()| 0)?,
                [b'D', b'v', b'1'..=b'9', ..] => survey.index(2).map(|()| 0)?,
                _ => return survey.bare_type(),
            };
            survey.skip(length)?;
            survey.of_type()
        })
    }

    fn bare_type(&mut self) -> Option<()> {
        match self.rest {
            [letter @ b'a'..=b'z', ..] if !b"kpqu".contains(letter) => self.skip(1),
            [b'D', b'a' | b'c' | b'h' | b'i' | b'n' | b's' | b'u', ..] => self.skip(2),
            [b'D', b'F', ..] => self.index(2),
            [b'F', ..] => self.skip(1).and_then(|()| self.until_end(Self::of_type)),
            [b'L', ..] => None,
            _ => self.name(),
        }
    }

    fn name(&mut self) -> Option<()> {
        if self.take("N") {
            self.take_while(|letter| b"rVKRO".contains(letter));
            return self.until_end(Self::component);
        }
        if self.take("Z") {
            self.nested(Self::function)?;
            self.expect("E")?;
            self.nested(Self::name)?;
            return self.discriminator();
        }
        let is_plain = matches!(self.rest, [b'1'..=b'9', ..]);
        self.take("St");
        self.unqualified()?;
        match self.rest {
            [b'I', ..] if is_plain => self.arguments(),
            [b'I', ..] => self.retried(Self::arguments),
            _ => Some(()),
        }
    }

    fn discriminator(&mut self) -> Option<()> {
        self.has_hidden_number |= self.rest.starts_with(b"_");
        match self.rest {
            [b'_', b'_', ..] => self.index(2),
            [b'_', b'0'..=b'9', ..] => self.skip(2),
            _ => Some(()),
        }
    }

    fn component(&mut self) -> Option<()> {
        match self.rest {
            [b'I', ..] => self.arguments(),
            [b'M', ..] => self.skip(1),
            [b'S', b't', ..] | [b'c', b'l', ..] | [b'C' | b'D', b'0'..=b'2', ..] => self.skip(2),
            _ => self.unqualified(),
        }
    }

    /// Or a reference to an earlier part, or to a template's parameter.
    fn unqualified(&mut self) -> Option<()> {
        match self.rest {
            [b'S', b'a' | b'b' | b'd' | b'i' | b'o' | b's', ..] => self.skip(2),
            [b'S', ..] => {
                self.take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
                self.expect("_")
            }
            [b'T', ..] => self.index(1),
            [b'U', b't', ..] => self.index(2),
            [b'U', b'l', ..] => {
                self.skip(2)?;
                self.retried(|survey| survey.until_end(Self::of_type))?;
                self.index(0)
            }
            _ => {
                // A name with internal linkage has this ahead of it.
                self.take("L");
                self.identifier()?;
                while self.take("B") {
                    self.identifier()?;
                }
                Some(())
            }
        }
    }

    fn identifier(&mut self) -> Option<()> {
        let digits = self.take_while(u8::is_ascii_digit);
        let length = str::from_utf8(digits).ok()?.parse().ok()?;
        (digits[0] != b'0').then(|| self.skip(length))?
    }

    /// Also a pack of them.
    fn arguments(&mut self) -> Option<()> {
        self.skip(1)?;
        self.until_end(Self::argument)
    }

    fn argument(&mut self) -> Option<()> {
        match self.rest {
            [b'J', ..] => self.nested(Self::arguments),
            [b'L', ..] => {
                self.skip(1)?;
                self.retried(Self::of_type)?;
                self.take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase());
                self.expect("E")
            }
            _ => self.of_type(),
        }
    }
}
