"""Compile the Cython modules, and the kernels once for each instruction set."""

import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

AVX2 = ["-mavx2", "-mfma", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
X86_SETS = {
    "avx512vnni": [*AVX512, "-mavx512vnni"],
    "avx512bw": AVX512,
    "avxvnni": [*AVX2, "-mavxvnni"],
    "avx2": AVX2,
}
ARM_SETS = {"neondot": ["-march=armv8.2-a+dotprod"]}
# Results must not depend on the processor, so nothing is fused behind our back.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-wrapv", "-Wno-unused"]
# Kernels are specialised by inlining functions with constant arguments.
ALWAYS_INLINE = ("CYTHON_INLINE", "inline __attribute__((always_inline))")
OPENMP = (
    (["-Xpreprocessor", "-fopenmp"], ["-lomp"])
    if sys.platform == "darwin"
    else (["-fopenmp"], ["-fopenmp"])
)
# MSVC lacks the vector extensions, so Windows builds with llvm-mingw, whose clock is in pthread.
WINDOWS = sys.platform == "win32"
CHECKED = bool(os.environ.get("KMEANS_FAST_BOUNDSCHECK"))


def extension(source, flags=(), macros=()):
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=["kmeans_fast/kernels/simd"],
        depends=["kmeans_fast/kernels/simd/vector.h"],
        define_macros=[
            ("Py_LIMITED_API", "0x030F0000"),
            ("KMEANS_FAST_CHECKED", str(int(CHECKED))),
            *macros,
        ],
        extra_compile_args=[*FLAGS, *flags],
        libraries=["pthread"] if WINDOWS else [],
        py_limited_api=True,
        optional=source.stem == "avxvnni",  # It needs gcc 11 or clang 12.
    )


def extensions():
    package = Path("kmeans_fast")
    is_arm = sysconfig.get_platform().endswith(("aarch64", "arm64"))
    sets = {**(ARM_SETS if is_arm else X86_SETS), "baseline": []}
    modules = [package / "_core.pyx", *sorted(package.glob("_native/*.pyx"))]
    return [extension(source) for source in modules] + [
        extension(package / "kernels" / "isa" / f"{name}.pyx", flags, [ALWAYS_INLINE])
        for name, flags in sets.items()
    ]


class BuildWithOpenMP(build_ext):
    def build_extensions(self):
        runner = next(e for e in self.extensions if e.name == "kmeans_fast._native.runner")
        if self.has_openmp():
            runner.extra_compile_args += OPENMP[0]
            runner.extra_link_args += OPENMP[1]
        else:
            self.warn("This compiler has no OpenMP: kmeans-fast will run on one thread.")
        super().build_extensions()

    def has_openmp(self):
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads(); }\n")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=OPENMP[0])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=OPENMP[1])
            except CCompilerError:
                return False
        return True


setup(
    ext_modules=cythonize(
        extensions(),
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "wraparound": False,
            "initializedcheck": CHECKED,
            "infer_types": True,  # so that most local variables need no declaration
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    cmdclass={"build_ext": BuildWithOpenMP},
    options={
        "bdist_wheel": {"py_limited_api": "cp315"},
        "build_ext": {"parallel": os.cpu_count(), **({"compiler": "mingw32"} if WINDOWS else {})},
    },
)
