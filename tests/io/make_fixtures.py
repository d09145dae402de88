"""Writes the files in fixtures/ with NumPy, PyTorch and safetensors themselves.

version1.safetensors is not among them: Sinter wrote it, and it is never made again.
"""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch

OUT = Path(__file__).parent / "fixtures"
M = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
INTEGERS = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]


def numpy_files():
    np.save(OUT / "plain.npy", M)
    np.save(OUT / "fortran.npy", np.asfortranarray(M))
    np.save(OUT / "big_endian.npy", M.astype(">f4"))
    for major in (2, 3):
        with open(OUT / f"version{major}.npy", "wb") as file:
            np.lib.format.write_array(file, M, version=(major, 0))
    np.save(OUT / "scalar.npy", np.float32(7))
    np.save(OUT / "vector.npy", M[0])
    np.save(OUT / "empty.npy", np.zeros((0, 3), np.float32))

    arrays = {name: np.array([np.iinfo(name).min, 1, np.iinfo(name).max], name) for name in INTEGERS}
    arrays |= {
        "bool": np.array([True, False]),
        "float16": np.array([-2.5, 65504, 2**-24, 2**-14, -np.inf, -0.0, np.nan], np.float16),
        "float64": np.array([0.1, 1e300]),
        "cube": np.asfortranarray(np.arange(24).reshape(2, 3, 4).astype(">i2")),
        "déjà/日本": M,
    }
    np.savez(OUT / "types.npz", **arrays)
    np.savez_compressed(OUT / "compressed.npz", ramp=np.arange(100_000, dtype=np.float32) % 7, **arrays)
    np.savez_compressed(
        OUT / "refused.npz",
        object=np.array([[1], [2, 3]], object),
        structured=np.zeros(1, [("x", "f4")]),
        complex=np.zeros(1, np.complex64),
        strings=np.array(["a"]),
        dates=np.zeros(1, "datetime64[s]"),
        long_double=np.zeros(0, np.longdouble),
    )

    tensors = {name: torch.from_numpy(array) for name, array in arrays.items() if name != "cube"}
    tensors["bfloat16"] = torch.tensor([-2.5, 2.0**100], dtype=torch.bfloat16)
    tensors["float8"] = torch.zeros(1, dtype=torch.float8_e4m3fn)
    safetensors.torch.save_file(tensors, OUT / "types.safetensors", {"format": "pt"})


def torch_files():
    torch.manual_seed(0)
    net = torch.nn.ModuleDict(
        {"fc1": torch.nn.Linear(3, 4), "norm": torch.nn.BatchNorm1d(4), "fc10": torch.nn.Linear(4, 2)}
    )
    x = torch.from_numpy(M)
    net["norm"](net["fc1"](x))  # Moves the running statistics.
    net.bfloat16().float().eval()
    output = net["fc10"](net["norm"](net["fc1"](x)))

    state = {f"module.{name}": value for name, value in net.bfloat16().state_dict().items()}
    state["module.fc10.weight"] = state["module.fc10.weight"].T.contiguous()  # As GPT-2 stores its weights.
    state["output"] = output.detach()
    safetensors.torch.save_file(state, OUT / "state_dict.safetensors")
    torch.save({"w": x}, OUT / "pickled.pt")


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    numpy_files()
    torch_files()
