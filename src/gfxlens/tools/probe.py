"""Measures the GPU in this machine."""

from pathlib import Path
from tempfile import TemporaryDirectory

from gfxlens.errors import InputError
from gfxlens.files.paths import PathLike
from gfxlens.hardware.device_file import FORMAT, Census, DeviceFile, write_device_file
from gfxlens.probe.gpu import open_gpu
from gfxlens.probe.latency import TRANSFER_SIZES_BYTES, measure_dispatch, measure_transfer
from gfxlens.probe.rates import measure_rates
from gfxlens.probe.residency import CENSUS_SHAPES, take_census, time_block_sizes, try_attributes
from gfxlens.tools.marking import ToolClass, tool


@tool(ToolClass.EXECUTION)
def probe(save: PathLike | None = None, gpu_index: int = 0) -> DeviceFile:
    """Runs kernels on one GPU for some seconds. `save` names the device file to write, which `device` options take."""
    if save is not None and (Path(save).is_dir() or not Path(save).parent.is_dir()):
        raise InputError(save, "cannot be written: name a file in a folder that exists")
    with open_gpu(gpu_index) as gpu:
        measured = DeviceFile(
            device_file_format=FORMAT,
            properties=gpu.properties,
            rates=measure_rates(gpu),
            dispatch=measure_dispatch(gpu),
            transfers=[measure_transfer(gpu, size_bytes) for size_bytes in TRANSFER_SIZES_BYTES],
            block_sizes=time_block_sizes(gpu),
            census=[take_census(gpu, *shape) for shape in CENSUS_SHAPES],
            attributes=try_attributes(gpu),
        )
    if gpu.is_rocm:
        predict_census(measured.census, gpu.binary, gpu.properties.compute_units)
    if save is not None:
        write_device_file(Path(save), measured)
    return measured


def predict_census(census: list[Census], binary: bytes, compute_units: int) -> None:
    """Fills in our own answer, from the code object that ran."""
    from gfxlens.tools.kernels import read_kernels

    with TemporaryDirectory() as folder:
        path = Path(folder, "probe.hsaco")
        path.write_bytes(binary)
        kernels = {kernel.symbol: kernel for kernel in read_kernels(path)}
    for row in census:
        occupancy = kernels[row.kernel].occupancy_at(row.workgroup_size, row.dynamic_lds_bytes)
        if occupancy.workgroups is not None:
            row.predicted = occupancy.workgroups * (compute_units // 2 if occupancy.unit == "WGP" else compute_units)
