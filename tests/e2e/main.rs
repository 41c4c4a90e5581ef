//! End-to-end tests of the command and the library, on real drivers and the quirk driver.

mod attach;
mod copies;
mod corners;
mod depths;
mod diff;
mod direct3d;
mod doctor;
mod files;
mod findings;
mod fixtures;
mod flight_recorder;
mod manual;
mod packages;
mod processes;
mod real_programs;
mod record;
mod replay;
mod stress;
mod strip;
mod survive;
mod timing;
mod try_fixes;
mod viewer;
mod windows;
mod windows_reports;
mod workarounds;
