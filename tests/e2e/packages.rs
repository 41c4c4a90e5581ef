//! The Linux packages install, trace a program, and switch nothing on by themselves.

use std::fs;

use cltap_test_support::{Sandbox, files_under, repository};

const DPKG: &str = "PATH=$PATH:/usr/sbin:/sbin dpkg --root=$PWD/root --log=/dev/null \
    --force-not-root --force-script-chrootless --force-depends";

#[test]
fn the_deb_and_the_tarball_work_where_they_are_put() {
    let sandbox = Sandbox::pocl().env("REPOSITORY", repository().display());
    let shell = |script: &str| sandbox.shell(script).run().exits(0);
    shell(r#""$REPOSITORY/scripts/release" --from "$CLTAP" --out . deb tar"#);
    shell("mkdir -p local root/var/lib/dpkg; tar -xf *.tar.gz --strip-components 1 -C local");
    shell(&format!("{DPKG} --install *.deb"));

    for prefix in ["root/usr", "local"] {
        let files = files_under(&sandbox.path(prefix));
        let is_inert =
            |file: &&std::path::PathBuf| file.starts_with(sandbox.path(prefix).join("share"));
        assert_eq!(files.len() - files.iter().filter(is_inert).count(), 1, "{files:#?}");
        let example = format!("{prefix}/share/doc/cltap/examples/picture.c");
        shell(&format!("cc {example} -lOpenCL && ./a.out"));
        assert_eq!(sandbox.traces(), [""; 0]);
        shell(&format!("{prefix}/bin/cltap run -- ./a.out && rm *.cltap")).says("made 32 calls");
        shell(&format!("zcat {prefix}/share/man/man1/cltap-run.1.gz")).says(r"\-\-capture");
        let complete = format!(
            "bash -c '. {prefix}/share/bash-completion/completions/cltap; COMP_CWORD=3
             COMP_WORDS=(cltap run --fix zero); _cltap cltap zero --fix; echo $COMPREPLY'"
        );
        assert_eq!(shell(&complete).stdout, "zero-init\n");
        shell(&format!("cat {prefix}/share/doc/cltap/THIRD-PARTY.txt")).says("==== zstd-sys v");
    }
    let mut installed: Vec<_> = fs::read_dir(sandbox.path("root"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    installed.sort();
    assert_eq!(installed, ["usr", "var"]);

    // Removing the package takes back what its command has switched on.
    shell("root/usr/bin/cltap install --prefix root; test -f root/etc/OpenCL/vendors/cltap.icd");
    shell(&format!("{DPKG} --remove cltap"));
    assert!(!sandbox.path("root/etc").exists() && !sandbox.path("root/usr/bin/cltap").exists());
}
