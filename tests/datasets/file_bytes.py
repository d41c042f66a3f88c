"""The contents of small array files."""

import io
import struct

import numpy as np

IDX_CODES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}


def idx_header(shape, dtype="u1"):
    return struct.pack(f">4B{len(shape)}I", 0, 0, IDX_CODES[dtype], len(shape), *shape)


def idx(array, dtype="u1"):
    return idx_header(np.shape(array), dtype) + np.asarray(array, f">{dtype}").tobytes()


def npy_header(shape, descr="<f8"):
    stream = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npz(*arrays, compressed=False, **named):
    stream = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(stream, *arrays, **named)
    return stream.getvalue()
