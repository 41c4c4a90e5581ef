//! `real-programs DRIVER NAME...` prints the five checks of each named program as a table, and
//! then why any does not hold. `scripts/real-programs` installs the programs and runs this.

use std::process::ExitCode;

use cltap_test_support::{CHECKS, Driver, Verdict, check_real_program};

fn main() -> ExitCode {
    let mut words = std::env::args().skip(1);
    let driver = Driver::named(&words.next().expect("usage: real-programs DRIVER NAME..."));
    println!("| Program | {} |", CHECKS.join(" | "));
    println!("|---|{}", "---|".repeat(CHECKS.len()));

    let (mut reasons, mut has_failure) = (String::new(), false);
    for name in words {
        let verdicts = check_real_program(&driver, &name);
        if verdicts.fails_alone() {
            println!("| {name} | fails without cltap |{}", " |".repeat(CHECKS.len() - 1));
            has_failure = true;
            continue;
        }
        has_failure |= verdicts.has_failure();
        let mut row = format!("| {name} |");
        for (check, verdict) in CHECKS.iter().zip(&verdicts.0) {
            let (cell, reason) = match verdict {
                Verdict::Holds => ("holds", None),
                Verdict::BlindSpot(words) => ("blind spot", Some(words)),
                Verdict::Inapplicable(why) => ("does not apply", Some(why)),
                Verdict::Fails(evidence) => ("FAILS", Some(evidence)),
            };
            row += &format!(" {cell} |");
            reasons.extend(reason.map(|reason| format!("\n- {name}, {check}: {reason}")));
        }
        println!("{row}");
    }
    println!("{reasons}");
    u8::from(has_failure).into()
}
