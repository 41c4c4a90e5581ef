//! Small pieces of English.

/// `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn signed(number: i64) -> String {
    format!("{}{}", if number < 0 { "-" } else { "" }, count(number.unsigned_abs()))
}

/// `1 call`, `2 calls`.
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Windows ends a process with this for Ctrl-C.
pub const CONTROL_C: i32 = 0xC000_013A_u32 as i32;

/// A signal as Linux numbers them, or a Windows exception's code.
pub fn signal_name(signal: i32) -> String {
    let exception = match signal as u32 {
        ..0x8000_0000 => None,
        0x8000_0003 => Some("a breakpoint"),
        0xC000_0005 => Some("an access violation"),
        0xC000_001D => Some("an illegal instruction"),
        0xC000_0094 => Some("a division by zero"),
        0xC000_00FD => Some("a stack overflow"),
        0xC000_0135 => Some("a missing DLL"),
        0xC000_0139 => Some("a function missing from a DLL"),
        0xC000_013A => Some("Ctrl-C"),
        0xC000_0374 => Some("heap corruption"),
        0xC000_0409 => Some("an abort"),
        0xE06D_7363 => Some("a C++ exception"),
        _ => Some("an exception"),
    };
    if let Some(exception) = exception {
        return format!("{exception} ({signal:#X})");
    }
    const NAMES: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
        "PIPE", "ALRM", "TERM",
    ];
    let name = usize::try_from(signal).ok().and_then(|signal| NAMES.get(signal.checked_sub(1)?));
    name.map_or_else(|| format!("signal {signal}"), |name| format!("SIG{name}"))
}
