"""Split libraries, constructed as ROCm's splitter lays them out and as its loader searches them."""

import shutil
from pathlib import Path

import pytest
from support.containers import kpack_of, kpack_reference, zipped
from support.toolchain import run

import gfxlens
from gfxlens.files.confinement import confined, stamp
from gfxlens.hip import load_module
from gfxlens.inputs import shelf

PATTERN = "../.kpack/blas_lib_@GFXARCH@.kpack"
BLAS, SOLVER = "rocm/lib/libblas.so", "rocm/lib/libsolver.so"
GFX90A, GFX942 = "rocm/.kpack/blas_lib_gfx90a.kpack", "rocm/.kpack/blas_lib_gfx942.kpack"
EVERYTHING = [("gemm", "gfx90a"), ("gemm", "gfx942"), ("getrf", "gfx90a")]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


@pytest.fixture
def host(llvm, compile_hip, tmp_path_factory):
    def save(path, library, *patterns):
        section = tmp_path_factory.mktemp("section") / "reference"
        section.write_bytes(kpack_reference(f"stage/lib/{library}", *(patterns or [PATTERN])))
        write(path, b"")
        plain = compile_hip("int host_only;", host=True)
        run(llvm("llvm-objcopy"), f"--add-section=.rocm_kpack_ref={section}", plain, path)

    return save


@pytest.fixture
def archive(compile_hip):
    def save(path, target, kernels):
        source = 'extern "C" __global__ void {}(int* p) {{ *p = 1; }}'
        code = {key: compile_hip(source.format(name), target).read_bytes() for key, name in kernels.items()}
        write(path, kpack_of({(f"stage/lib/{key}", target): content for key, content in code.items()}))

    return save


@pytest.fixture(autouse=True)
def installation(host, archive, tmp_path, monkeypatch):
    """Two libraries share their archives, and gfx942's lacks the solver."""
    monkeypatch.chdir(tmp_path)
    host(BLAS, "libblas.so")
    host(SOLVER, "libsolver.so")
    archive(GFX90A, "gfx90a", {"libblas.so#0": "gemm", "libsolver.so#0": "getrf"})
    archive(GFX942, "gfx942", {"libblas.so#0": "gemm"})


def kernels(*paths):
    return sorted((kernel.name, kernel.target) for kernel in gfxlens.read_kernels(*paths))


def missing(cli, *paths, target="gfx942"):
    result = cli("analyze", *paths, "-t", target, "-f", "json")
    return [finding for finding in result.json["findings"] if finding["rule"] == "missing-target"]


def hint(cli, *arguments):
    (skipped,) = cli("kernels", *arguments, "-f", "json").json["skipped"]
    assert skipped["kind"] == "external"
    return skipped["reason"]


def wheel(path, *members):
    write(path, zipped({member: Path(member).read_bytes() for member in members}))
    return path


def test_a_library_gives_its_own_code_only():
    assert kernels(BLAS) == [("gemm", "gfx90a"), ("gemm", "gfx942")]
    assert kernels(SOLVER) == [("getrf", "gfx90a")]
    assert load_module(SOLVER, "MI210").function_names == ["getrf"]


@pytest.mark.parametrize(
    "paths", [["rocm"], ["rocm/lib"], [BLAS, SOLVER], [BLAS, GFX90A], [GFX942, GFX90A, SOLVER], ["rocm/.kpack"]]
)
def test_each_code_object_counts_once(cli, paths):
    assert kernels(*paths) == EVERYTHING
    assert cli("kernels", *paths, "-f", "json").json["skipped"] == []


def test_a_copy_of_a_library_shares_its_code():
    shutil.copy(BLAS, BLAS + ".5")
    assert kernels("rocm/lib") == EVERYTHING


def test_code_that_was_not_kept_is_read_again(cli, monkeypatch):
    monkeypatch.setattr(shelf, "_MOST_UNPACKED_BYTES", 0)
    assert [argument.size_bytes for argument in load_module(SOLVER, "MI210").get_function("getrf").arguments] == [8]
    assert cli("show", SOLVER, "-k", "getrf").code == 0


def test_the_search_starts_where_a_link_leads():
    Path("link.so").symlink_to(SOLVER)
    assert kernels("link.so") == [("getrf", "gfx90a")]


@pytest.mark.parametrize("pattern", ["../@GFXARCH@/blas.kpack", "../gfx1100/blas.kpack", "{}/rocm/gfx1100/blas.kpack"])
def test_other_forms_of_search_path(host, archive, pattern):
    host(BLAS, "libblas.so", "nowhere/@GFXARCH@.kpack", pattern.format(Path.cwd()))
    archive("rocm/gfx1100/blas.kpack", "gfx1100", {"libblas.so#0": "gemm"})
    assert kernels(BLAS) == [("gemm", "gfx1100")]


def test_the_placeholder_stands_for_a_target_only():
    shutil.copy(GFX90A, "rocm/.kpack/blas_lib_old_gfx90a.kpack")
    assert kernels(SOLVER) == [("getrf", "gfx90a")]


def test_followed_archives_are_accounted_for_and_protected(cli):
    files = cli("kernels", SOLVER, "-f", "json").json["files"]
    assert [(use["path"], use["is_used"]) for use in files] == [(SOLVER, True), (GFX90A, True), (GFX942, False)]
    before = Path(GFX942).read_bytes()
    result = cli("kernels", SOLVER, "--output", GFX942)
    assert (result.code, "is an input" in result.err, Path(GFX942).read_bytes()) == (2, True, before)


def test_a_server_stays_in_its_roots(cli):
    with confined((Path("rocm/lib").resolve(),)):
        assert "outside the roots" in hint(cli, BLAS)


def test_an_archive_that_links_out_of_the_roots_is_reported(cli):
    Path(GFX90A).symlink_to(Path(GFX90A).rename("elsewhere.kpack").resolve())
    with confined((Path("rocm").resolve(),)):
        report = cli("kernels", "rocm/lib", "-f", "json").json
    assert [skipped["source"] for skipped in report["skipped"]] == [GFX90A, SOLVER]
    assert [kernel["target"] for kernel in report["kernels"]] == ["gfx942"]


def test_a_server_notices_a_new_archive(archive):
    shutil.rmtree("rocm/.kpack")
    with confined((Path.cwd().resolve(),)) as confinement:
        assert kernels(BLAS) == []
    archive(GFX942, "gfx942", {"libblas.so#0": "gemm"})
    assert any(stamp(path) != before for path, before in confinement.stamps.items())


@pytest.mark.parametrize("paths", [["rocm"], ["rocm/lib"], ["rocm/.kpack"], [BLAS, SOLVER, GFX942]])
def test_each_library_is_judged(cli, paths):
    (finding,) = missing(cli, *paths)
    assert finding["message"] == "libsolver.so has no code for gfx942, only for gfx90a."
    assert (finding["severity"], finding["since"]) == ("error", 2)
    assert missing(cli, *paths, target="gfx90a") == []


def test_check_fails_for_the_library(cli):
    result = cli("check", "rocm", "-t", "gfx942")
    assert (result.code, "libsolver.so" in result.out) == (1, True)
    assert cli("check", BLAS, "-t", "gfx942").code == 0


def test_only_a_target_that_no_given_archive_has_is_of_the_first_edition(cli):
    assert [finding["since"] for finding in missing(cli, "rocm", target="gfx950")] == [1, 1]
    assert [finding["since"] for finding in missing(cli, "rocm/lib", target="gfx950")] == [2, 2]


def test_a_library_that_is_in_none_of_its_archives(cli):
    Path(GFX90A).unlink()
    (finding,) = missing(cli, "rocm")
    assert finding["message"] == "libsolver.so has no code for gfx942: it was not found in blas_lib_gfx942.kpack."
    assert GFX942 in hint(cli, SOLVER)


def test_one_bundle_of_a_library_is_missing(cli, archive):
    archive(GFX90A, "gfx90a", {"libblas.so#0": "gemm", "libblas.so#1": "gemv"})
    (finding,) = missing(cli, BLAS)
    assert finding["evidence"] == {"bundles_without_code": 1, "bundles": 2}


@pytest.mark.parametrize(
    ("built_for", "device", "loads"),
    [
        ("gfx942:xnack+", "gfx942:xnack+", True),
        ("gfx942:xnack+", "gfx942:xnack-", False),
        ("gfx9-4-generic", "gfx942", True),
    ],
)
def test_an_archive_with_features_or_a_generic_target_fills_a_gap(cli, archive, built_for, device, loads):
    archive(f"rocm/.kpack/blas_lib_{built_for}.kpack", built_for, {"libsolver.so#0": "getrf"})
    assert len(missing(cli, "rocm/lib", target=device)) == (0 if loads else 1)


def test_one_installation_does_not_stand_in_for_another(cli, archive):
    shutil.copytree("rocm", "fixed")
    archive("fixed/.kpack/blas_lib_gfx942.kpack", "gfx942", {"libblas.so#0": "gemm", "libsolver.so#0": "getrf"})
    assert [finding["source"] for finding in missing(cli, "fixed", "rocm")] == [SOLVER]


@pytest.mark.parametrize("layout", [[[BLAS, SOLVER, GFX90A, GFX942]], [[GFX90A], [BLAS, SOLVER], [GFX942]]])
def test_wheels(cli, layout):
    wheels = [wheel(f"{number}.whl", *members) for number, members in enumerate(layout)]
    assert kernels(*wheels) == EVERYTHING
    report = cli("kernels", *wheels, "-f", "json").json
    assert (report["skipped"], {use["is_used"] for use in report["files"]}) == ([], {True})
    assert [finding["source"].partition("!")[2] for finding in missing(cli, *wheels)] == [SOLVER]


def test_a_device_wheel_that_lacks_a_library(cli):
    (finding,) = missing(cli, wheel("host.whl", BLAS, SOLVER), wheel("device.whl", GFX942))
    assert finding["source"] == f"host.whl!{SOLVER}"


def test_without_archives_the_hint_names_the_files(cli):
    assert "give the archives too, or the wheel" in hint(cli, wheel("host.whl", BLAS))
    shutil.rmtree("rocm/.kpack")
    assert "no rocm/.kpack/blas_lib_TARGET.kpack for any TARGET, such as gfx950" in hint(cli, BLAS, "-t", "gfx950")
    assert missing(cli, BLAS) == []


def test_a_manifest_is_named_in_the_hint(cli, host):
    host(BLAS, "libblas.so", "../.kpack/blas_lib.kpm")
    write("rocm/.kpack/blas_lib.kpm", b"\x80")
    assert "that rocm/.kpack/blas_lib.kpm lists; give the archives too" in hint(cli, BLAS)


@pytest.mark.parametrize("kept_bytes", [0, 3, 100])
def test_a_broken_archive_is_reported_and_the_others_are_read(cli, kept_bytes):
    write(GFX942, Path(GFX942).read_bytes()[:kept_bytes])
    report = cli("kernels", BLAS, "-f", "json").json
    assert [(skipped["source"], skipped["kind"]) for skipped in report["skipped"]] == [(GFX942, "unreadable")]
    assert [kernel["target"] for kernel in report["kernels"]] == ["gfx90a"]
