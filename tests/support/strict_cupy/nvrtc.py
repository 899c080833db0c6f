"""NVRTC, which needs no GPU, with the options and the headers that CuPy gives it."""

from pathlib import Path

import cupyx
from cuda.pathfinder import find_nvidia_header_directory, load_nvidia_dynamic_lib
from cupy_backends.cuda.libs import nvrtc

HEADERS = Path(cupyx.__file__).parents[1] / "cupy/_core/include"
T4, H100 = 75, 90


def compile_source(source, options, capability, libcudacxx=False):
    """A kernel's PTX, and the compiler's report. Without `libcudacxx`, to include that slow library is an error."""
    load_nvidia_dynamic_lib("nvrtc")
    folders = [HEADERS, *(HEADERS.glob("cupy/_cccl/*") if libcudacxx else ()), find_nvidia_header_directory("cudart")]
    options = [*options, "-default-device", "-ftz=true", f"-arch=sm_{capability}", "-Xptxas=-v"]
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*options, *(f"-I{folder}" for folder in folders)])
        assert nvrtc.getCUBIN(program)
        return nvrtc.getPTX(program).decode(), nvrtc.getProgramLog(program)
    except nvrtc.NVRTCError as error:
        raise AssertionError(nvrtc.getProgramLog(program)[-3000:]) from error
    finally:
        nvrtc.destroyProgram(program)
