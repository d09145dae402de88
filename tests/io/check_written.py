"""usage: check_written.py TEST_PROGRAM. Checks that NumPy and safetensors open what Sinter writes."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

try:
    import numpy as np
    import safetensors.numpy
except ImportError as error:
    print(f"Skipped: {error}. Run `pip install numpy safetensors`.")
    sys.exit(77)

M = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
EXPECTED = {
    "transposed": M.T,
    "broadcast": np.broadcast_to(M[0], (2, 3)),
    "déjà": M,
    "tied": M,
    "scalar": np.array(0.1),
    "vector": np.array([1, -2, 2**62], np.int64),
    "empty": np.zeros((0, 3), np.int32),
    "mask": np.array([True, False, True]),
    "byte": np.array([255], np.uint8),
}


def check(arrays):
    assert sorted(arrays) == sorted(EXPECTED), sorted(arrays)
    for name, expected in EXPECTED.items():
        np.testing.assert_array_equal(arrays[name], expected, name, strict=True)


with tempfile.TemporaryDirectory() as directory:
    out = Path(directory)
    command = [Path(sys.argv[1]).resolve(), "--no-skip", "--test-case=child: writes every format"]
    subprocess.run(command, cwd=out, check=True)

    check({path.stem: np.load(path) for path in out.glob("*.npy")})
    for name in ("stored.npz", "deflated.npz"):
        assert zipfile.ZipFile(out / name).testzip() is None
        check(np.load(out / name))
    check(safetensors.numpy.load_file(out / "all.safetensors"))
    assert safetensors.safe_open(out / "all.safetensors", "np").metadata() == {"clé": "a\nb"}
    assert not np.load(out / "none.npz").files
    assert not safetensors.numpy.load_file(out / "none.safetensors")
