"""The kernels' sources: the typed table of kernels, and what each file says that it needs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import kmeans_fast as kf

KERNELS = Path(kf.__file__).parent / "kernels"
pytestmark = pytest.mark.skipif(not (KERNELS / "table.pxi").exists(), reason="needs the sources")

CALLER = """
from kmeans_fast._native.runner cimport kernels, run
from kmeans_fast.kernels.rows.jobs cimport ReadJob
from kmeans_fast.kernels.task cimport stripes_of

cdef ReadJob job
run(kernels.{kernel}, &job, stripes_of(1, 1), 1)
"""


@pytest.mark.parametrize(("kernel", "is_right"), [("read_stripe", True), ("own_costs", False)])
def test_a_kernel_compiles_only_with_its_own_job(tmp_path, kernel, is_right):
    pytest.importorskip("Cython")
    source = tmp_path / "caller.pyx"
    source.write_text(CALLER.format(kernel=kernel))
    command = [
        sys.executable,
        "-m",
        "cython",
        "-3",
        "-Xinfer_types=True",
        "-I",
        KERNELS.parents[1],
        source,
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode == 0) == is_right, result.stderr
    assert is_right or "caller.pyx:7:" in result.stderr


def test_every_kernel_of_the_table_is_filled_in():
    """Cython only warns of a member that is left out."""
    declared = re.findall(r"\(\*(\w+)\)", (KERNELS / "table.pxd").read_text("utf-8"))
    assert re.findall(r"(\w+)=\1,", (KERNELS / "table.pxi").read_text("utf-8")) == declared


def needs():
    """Return, for each kernel file, the other files whose functions, types or constants it uses."""
    code = {
        path.relative_to(KERNELS).as_posix(): re.sub(r'(?s)""".*?"""|#[^\n]*', "", text)
        for path in sorted(KERNELS.glob("*/*.pxi"))
        if (text := path.read_text("utf-8"))
    }
    uses = {name: set(re.findall(r"\b\w+\(|\b[A-Z]\w+", text)) for name, text in code.items()}
    definition = (
        r"(?m)^cdef [^=(\n]*?(\w+\(|[A-Z]\w+(?=:| =))|^    (?:const float )?([A-Z_]+) [=\"]"
    )
    defines = {name: set(map("".join, re.findall(definition, code[name]))) for name in code}
    return {a: [b for b in code if b != a and uses[a] & defines[b]] for a in code}


def test_each_file_says_what_it_needs():
    for name, needed in needs().items():
        stated = re.search(r"(?m)^# Needs: .*(\n#   .*)*", (KERNELS / name).read_text("utf-8"))
        assert stated, f"{name} needs {needed}"
        assert re.findall(r"\w+/\w+\.pxi", stated[0]) == needed, name
