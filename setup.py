"""Maps the source folders under the one installed name, `bsp`, and compiles the kernels."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

MAPPED = ["algorithms", "kernels", "partition", "slurm"]
CHECKED = os.environ.get("BSP_BOUNDSCHECK") == "1"
OPTIMIZING = ["-O0"] if CHECKED else ["-O3", "-funroll-loops"]

SHARED = "bsp.kernels._views"  # Cython's code for memoryviews, compiled once for all kernels

kernels = [
    Extension(
        ".".join(("bsp", *source.with_suffix("").parts)),
        [source.as_posix()],
        # Fused multiply-adds would make results depend on the processor.
        extra_compile_args=[*OPTIMIZING, "-g0", "-ffp-contract=off"],
    )
    for source in sorted(Path("kernels").glob("*/*.pyx"))
]

setup(
    packages=find_packages(include=["bsp", "bsp.*"])
    + [f"bsp.{name}" for name in MAPPED]
    + [f"bsp.{name}" for name in find_packages(include=[f"{name}.*" for name in MAPPED])],
    package_dir={"bsp": "bsp"} | {f"bsp.{name}": name for name in MAPPED},
    package_data={"bsp": ["py.typed"], "": ["*.pyi"], "bsp.slurm": ["*.sbatch"]},
    include_package_data=False,
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=cythonize(
        [*kernels, Extension(SHARED, ["build/_views.c"], extra_compile_args=["-O2", "-g0"])],
        shared_utility_qualified_name=SHARED,
        include_path=["kernels"],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
        },
    ),
)
