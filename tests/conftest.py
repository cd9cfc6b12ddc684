"""Fixtures for everything that comes from outside the repository. What is missing skips, except in CI."""

import os

import pytest
from hypothesis import HealthCheck, settings
from support import ROOT
from support.command_line import run_cli
from support.toolchain import HipCompiler, llvm_tool

from scripts.fetch_libraries import library_path

settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
os.environ.pop("COLUMNS", None)  # text is wrapped to it


def _forbid_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip_in_ci((yield))


@pytest.fixture(scope="session")
def llvm():
    """`llvm("llvm-readelf")` is the path of that tool of LLVM 22."""
    return llvm_tool


@pytest.fixture(scope="session")
def shared():
    """The folder of recordings and oracles beside the checkout."""
    path = ROOT.parent / "shared"
    if not path.is_dir():
        pytest.skip("needs the ../shared folder of recordings and oracles")
    return path


@pytest.fixture(scope="session")
def library():
    """`library("ggml")`; also ggml-wheel, rocsparse, rocrand, and the folders jax and aiter."""

    def find(name):
        path = library_path(name)
        if not path.exists():
            pytest.skip(f"needs the real library {name}: run `make libraries`")
        return path

    return find


@pytest.fixture(scope="session")
def compile_hip(tmp_path_factory):
    """`compile_hip(text_or_path, targets="gfx942", flags=(), host=False)`, with hip_lite.h already included."""
    return HipCompiler(lambda: tmp_path_factory.mktemp("hip"))


@pytest.fixture(scope="session")
def cli():
    """`cli("kernels", path, "--format", "json")` has `.code`, `.out`, `.err` and `.json`."""
    return run_cli
