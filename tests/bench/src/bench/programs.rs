//! Programs that we did not write, from Debian's packages.

use crate::figure::{Figure, Measured};
use crate::harness::Harness;
use crate::process;
use crate::recorders::scratch_folder;
use anyhow::ensure;
use std::process::Command;
use tempfile::TempDir;

pub struct Program {
    pub title: &'static str,
    words: &'static str,
    /// A last argument, which may have spaces.
    script: Option<&'static str>,
    /// Succeeds if the program is installed.
    probe: &'static str,
}

pub const FFMPEG: Program = Program {
    title: "ffmpeg blurs 60 frames of 360p",
    words: "ffmpeg -v error -init_hw_device opencl=cl:0.0 -filter_hw_device cl \
        -f lavfi -i testsrc2=size=640x360:rate=30:duration=2 \
        -vf format=yuv420p,hwupload,avgblur_opencl=3,hwdownload,format=yuv420p -f null -",
    script: None,
    probe: "command -v ffmpeg",
};

pub const ALL: [Program; 3] = [
    FFMPEG,
    Program {
        title: "OpenCV filters 200 frames of 480p",
        words: "/usr/bin/python3 -c",
        script: Some(include_str!("../../opencv_frames.py")),
        probe: "ls /usr/lib/python3/dist-packages/cv2*",
    },
    Program {
        title: "CLBlast tests GEMV on tiny matrices",
        words: "clblast_test_xgemv -q",
        script: None,
        probe: "command -v clblast_test_xgemv",
    },
];

impl Program {
    /// `command` is `env`, or `cltap run` up to the program's name.
    fn wall_ns(&self, harness: &Harness, mut command: Command) -> Figure {
        if process::run(Command::new("sh").args(["-c", self.probe])).is_err() {
            return Err("it is not installed".into());
        }
        command.env("OPENCV_OPENCL_DEVICE", ":ALL:");
        command.args(self.words.split_whitespace()).args(self.script);
        Ok(harness.attempt(process::run(&mut command))?.wall_ns)
    }

    pub fn untraced(&self, harness: &Harness) -> Figure {
        self.wall_ns(harness, Command::new("env"))
    }

    /// The time of `cltap run OPTIONS`, and the folder with its trace.
    pub fn traced(&self, harness: &Harness, options: &[&str]) -> Measured<(f64, TempDir)> {
        let (cltap, folder) = (harness.cltap()?, harness.attempt(scratch_folder())?);
        let wall_ns =
            self.wall_ns(harness, cltap.run(harness.attach_mode(), folder.path(), options))?;
        harness.attempt(cltap.count(folder.path(), "clEnqueueNDRangeKernel").and_then(|launches| {
            ensure!(launches > 0, "no launch was recorded while {}", self.title);
            Ok((wall_ns, folder))
        }))
    }
}
