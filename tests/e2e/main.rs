//! End-to-end tests of the command and the library, on real drivers and the quirk driver.

mod real_programs;
