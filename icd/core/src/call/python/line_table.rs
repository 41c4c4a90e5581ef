//! CPython's tables from instructions to lines.
//!
//! Both functions give the distance of an instruction's line from its code's first. An instruction
//! with no line, such as one that tidies up after an exception, gets the line before it.

/// Since 3.11. An entry's first byte, and no other, has its top bit set; it also has the entry's
/// form and how many instructions it covers.
pub fn step(table: &[u8], instruction: usize) -> i64 {
    let (mut step, mut covered) = (0_i64, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        step = step.saturating_add(match entry[0] >> 3 & 15 {
            form @ 10..=12 => i64::from(form) - 10,
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        });
        covered += usize::from(entry[0] & 7) + 1;
        if covered > instruction {
            break;
        }
    }
    step
}

/// Six bits a byte, lowest first, with the sign in the very lowest.
fn signed_number(bytes: &[u8]) -> i64 {
    let mut number = 0;
    for (position, byte) in bytes.iter().take(6).enumerate() {
        number |= i64::from(byte & 63) << (6 * position);
        if byte & 64 == 0 {
            break;
        }
    }
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}

/// Pairs of the bytes of code that are covered and the change of line.
pub fn step_in_3_10(table: &[u8], instruction: usize) -> i64 {
    const NO_LINE: i8 = -128;
    let (mut step, mut covered) = (0, 0);
    for &[bytes, change] in table.as_chunks().0 {
        if change as i8 != NO_LINE {
            step += i64::from(change as i8);
        }
        covered += usize::from(bytes);
        if covered / 2 > instruction {
            break;
        }
    }
    step
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_give_a_line() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..2000 {
            let table: Vec<u8> = (0..random.usize(..40)).map(|_| random.u8(..)).collect();
            let instruction = random.usize(..200);
            assert!(step(&table, instruction).abs() < 40 << 36);
            assert!(step_in_3_10(&table, instruction).abs() <= 20 * 127);
        }
    }

    #[test]
    fn steps_go_both_ways_and_an_instruction_with_no_line_keeps_the_last() {
        // Two instructions one line down; one 100 further; one with no line; three 99 back up.
        let table = [0xd9, 0, 4, 0xe8, 0x48, 3, 0xf8, 0xf2, 0x47, 3, 0, 1, 1];
        let old_table = [4, 1, 2, 100, 2, 0x80, 6, -99_i8 as u8];
        for (instruction, expected) in [1, 1, 101, 101, 2, 2, 2].into_iter().enumerate() {
            assert_eq!(step(&table, instruction), expected);
            assert_eq!(step_in_3_10(&old_table, instruction), expected);
        }
    }
}
