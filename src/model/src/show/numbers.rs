//! Numbers as text, without `fmt`, which would be most of the cost of a call's line.

#[inline]
pub fn push_number(out: &mut String, number: impl itoa::Integer) {
    out.push_str(itoa::Buffer::new().format(number));
}

#[inline]
fn push_nibbles(out: &mut String, number: u64, nibbles: u32) {
    let digit =
        |nibble| char::from(b"0123456789abcdef"[(number >> (4 * nibble)) as usize & 15] & 0x7f);
    for nibble in (0..nibbles).rev() {
        out.push(digit(nibble));
    }
}

#[inline]
pub fn push_hex(out: &mut String, number: u64) {
    out.push_str("0x");
    push_nibbles(out, number, (number | 1).ilog2() / 4 + 1);
}

pub fn push_hex_bytes(out: &mut String, bytes: &[u8]) {
    for &byte in bytes.iter() {
        push_nibbles(out, byte.into(), 2);
    }
}

/// Nanoseconds as seconds with six decimals.
#[inline]
pub fn push_seconds(out: &mut String, ns: u64) {
    push_number(out, ns / 1_000_000_000);
    out.push('.');
    out.push_str(&itoa::Buffer::new().format((1_000_000 + ns / 1000 % 1_000_000) as u32)[1..]);
}

/// Nanoseconds in three digits or so: `840 ns`, `12.5 ms`.
#[inline]
pub fn push_duration(out: &mut String, ns: u64) {
    let (tenths, unit) = match ns {
        ..1_000 => {
            push_number(out, ns);
            return out.push_str(" ns");
        }
        1_000..1_000_000 => (ns / 100, " us"),
        1_000_000..1_000_000_000 => (ns / 100_000, " ms"),
        _ => (ns / 100_000_000, " s"),
    };
    push_number(out, tenths / 10);
    out.push('.');
    push_nibbles(out, tenths % 10, 1);
    out.push_str(unit);
}

/// See [`push_duration`].
pub fn duration(ns: u64) -> String {
    let mut text = String::new();
    push_duration(&mut text, ns);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agree_with_fmt() {
        let mut random = fastrand::Rng::with_seed(6);
        for number in (0..5000).map(|_| random.u64(..) >> random.u32(..64)).chain([0, u64::MAX]) {
            let mut text = String::new();
            push_hex(&mut text, number);
            push_seconds(&mut text, number);
            push_hex_bytes(&mut text, &number.to_be_bytes());
            let seconds = number / 1_000_000_000;
            let micros = number / 1000 % 1_000_000;
            assert_eq!(text, format!("{number:#x}{seconds}.{micros:06}{number:016x}"));
        }
        let durations = [840, 1_099, 12_590_000, 61_000_000_000].map(duration);
        assert_eq!(durations, ["840 ns", "1.0 us", "12.5 ms", "61.0 s"]);
    }
}
