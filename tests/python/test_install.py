"""make install and make deb. What is installed must work by itself."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import BIN, HAS_MPI, ROOT

import quarkd


def run(command, folder, **variables):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@unittest.skipUnless(
    BIN == ROOT / "build/bin" and (ROOT / "build/flags").exists(), "it needs the usual build and its tools"
)
class Install(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def make(self, words):
        """It must not build again, under the other tests."""
        return run(f"make -o all -o build/bin/quarkd -o build/bin/quarkctl {words}", ROOT, MAKEFLAGS="")

    def test_an_installation_runs_the_main_job_and_builds_the_examples(self):
        prefix = self.folder / "my prefix"
        self.make(f"install PREFIX='{prefix}' DESTDIR='{self.folder}/stage'")
        self.assertFalse(prefix.exists())
        Path(f"{self.folder}/stage{prefix}").rename(prefix)
        job = re.search(r"(?s)\n    quarkd &\n(.*?)\n\n", (ROOT / "README.md").read_text())[1].replace(
            "--dims 8", "--dims 4"
        )
        output = run(
            f"""
            quarkd --quiet & trap 'kill %1' EXIT
            {job}
            examples='{prefix}/share/doc/quarkd/examples'
            eval "flags=($(pkg-config --cflags --libs quarkd))"
            cc "$examples/pion.c" "${{flags[@]}}" -o pion; ./pion field.npy
            cc "$examples/chroma.c" "${{flags[@]}}" -lm -o chroma; ./chroma
            {'mpicc "$examples/parallel.c" "${flags[@]}" -lm' if HAS_MPI else ""}
            if command -v gfortran; then
                gfortran '{prefix}/include/quarkd.f90' "$examples/solve.f90" "${{flags[@]}}"; ./a.out
            fi
            echo 'int main(void) {{ qudaFinalize(); }}' | cc -xc - -include '{prefix}/lib/quarkd/milc/include/quda.h' \\
                -L'{prefix}/lib/quarkd/milc/lib' -lquda
            """,
            self.folder,
            PATH=f"{prefix}/bin:/usr/bin:/bin",
            PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"),
            QUARKD_SERVER=f"ipc://{self.folder}/socket",
        )
        self.assertRegex(output, r"(?s)12 solves.*\n3 \d\.\d+e.*asymmetric multi-shift")
        self.assertIn(
            f"ExecStart={prefix}/bin/quarkd --config {prefix}/etc/",
            (prefix / "lib/systemd/system/quarkd.service").read_text(),
        )

        library = prefix / f"lib/libquarkd.so.{quarkd.__version__}"
        self.assertIn("[libquarkd.so.0]", run(f"readelf -d '{library}'", prefix))
        self.assertTrue((prefix / "lib/quarkd/milc/lib/cmake/QUDA/QUDAConfig.cmake").exists())
        for path, pattern in (
            (library, "quarkd_"),
            (prefix / "lib/quarkd/milc/lib/libquda.so", r"quda|[a-z]+Quda\w+Param$|\w+Quda$|initQuda"),
        ):
            names = run(f"nm -D --defined-only --format=just-symbols '{path}'", prefix).split()
            self.assertTrue(len(names) > 20 and all(re.match(pattern, name) for name in names), names)

        settings = prefix / "etc/quarkd/quarkd.yaml"
        settings.write_text("weight: 2\n")
        self.make(f"install PREFIX='{prefix}'")
        self.assertEqual(settings.read_text(), "weight: 2\n")
        self.assertRegex(
            (prefix / "share/man/man1/quarkctl.1").read_text(), r"(?s)\.SS gauge generate\n.*\.B \\-\\-beta B\n"
        )
        self.assertIn(".B \\-\\-tuning 0|1, or QUDA_ENABLE_TUNING\n", (prefix / "share/man/man1/quarkd.1").read_text())

    @unittest.skipUnless(HAS_MPI, "it needs MPI")
    def test_the_build_finds_an_mpi_that_the_compiler_links_by_itself(self):
        """Cray's cc does that, and has no option that shows its flags."""
        cray = self.folder / "cray-cc"
        cray.write_text('#!/bin/sh\ncase $1 in -show|--showme) exit 1;; esac\nexec mpicc "$@"\n')
        cray.chmod(0o755)
        for compiler, wanted in (cray, "1"), ("gcc", "0"):
            found = self.make(f"CC={compiler} MPICC=false --eval 'found: ; @echo $(MPI)' -s found")
            self.assertEqual(found.strip(), wanted)

    def test_completion_knows_commands_options_and_choices(self):
        for line, wanted in {
            "quarkctl pro": "profile propagator",
            "quarkctl gauge f": "fatten force",
            "quarkctl gauge generate --th": "--therm",
            "quarkctl solve --parity ''": "even odd",
            "quarkd --num": "--numa",
        }.items():
            script = f"""set +eu; . packaging/quarkd.bash; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
                         _quarkd "{BIN}/${{COMP_WORDS[0]}}"; echo "${{COMPREPLY[@]}}" """
            self.assertEqual(run(script, ROOT).strip(), wanted)

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "it needs dpkg-dev")
    def test_the_package_has_the_units_and_its_programs_run(self):
        self.make("deb")
        package = next((ROOT / "build").glob(f"quarkd_{quarkd.__version__}_*.deb"))
        self.assertRegex(run(f"dpkg-deb --field {package} Depends", ROOT), "libnng.*libuv1")
        run(f"dpkg-deb --extract {package} .", self.folder)
        for path in (
            "usr/lib/systemd/system/quarkd@.service",
            "usr/lib/systemd/system/quarkd-devices.service",
            "usr/lib/sysusers.d/quarkd.conf",
            "etc/quarkd/quarkd.yaml",
        ):
            self.assertTrue((self.folder / path).exists(), path)
        self.assertIn("2 passed", run("usr/bin/quarkctl selftest --standalone --only vector", self.folder))
