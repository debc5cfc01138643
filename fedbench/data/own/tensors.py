"""Graphs that come as arrays: an .npz file, which is never unpickled, or a PyG `Data`."""

import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from ...errors import InputError
from ...memory import check_size
from ...sheets import TEXT, Column
from ...wording import listed
from ..arrays import Array
from ..graph_data import GraphData
from .assemble import SPECIAL, assemble, check_shape, say
from .features import LARGEST

CSR = ("data", "indices", "indptr", "shape")
NAMES = {
    "label": ("node_labels", "labels"),
    "features": ("node_features", "attr_matrix"),
    **{name: (name,) for name in ("edges", *SPECIAL[1:])},
    **{f"{matrix}_{part}": (f"{matrix}_{part}",) for matrix in ("adj", "attr") for part in CSR},
}


def read_npz(path: Path) -> GraphData:
    try:
        arrays = _load(path)
        if "attr_data" in arrays:
            arrays["features"] = _csr(path, arrays, "attr")
        if "adj_data" in arrays:
            arrays["edges"] = np.stack(_csr(path, arrays, "adj").nonzero(), axis=1)
    except InputError:
        raise
    except (
        BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        TokenError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is damaged ({error}). Save it again with numpy.savez.") from None
    if not {"label", "edges"} <= arrays.keys():
        raise InputError(
            f"{path} lacks labels or edges. Save the arrays node_labels, edges and node_features; "
            "or labels, with adj_ and attr_ matrices as data, indices, indptr and shape."
        )
    return _graph(path, arrays)


def read_data(data: Any, name: str) -> GraphData:
    def array(key: str) -> Any:
        value: Any = getattr(data, key, None)
        if hasattr(value, "to_dense"):
            return value.detach().to_dense().numpy(force=True)
        return None if value is None else np.asarray(value)

    keys = {"label": "y", "features": "x", **{key: key for key in SPECIAL[1:]}}
    arrays = {key: found for key, each in keys.items() if (found := array(each)) is not None}
    if "label" not in arrays:
        raise InputError(f"{name} has no `y`. Give a label for each node, or -1.")
    edges = array("edge_index")
    arrays["edges"] = np.zeros((0, 2), int) if edges is None else edges.T
    masks = {
        role: m for role in ("train", "val", "test") if (m := array(f"{role}_mask")) is not None
    }
    if "split" not in arrays and masks:
        if any(mask.shape != (len(arrays["label"]),) for mask in masks.values()):
            say(name, "ignored the masks, which are not one value for each node.")
        elif (np.sum(list(masks.values()), axis=0) > 1).any():
            raise InputError(f"{name} has a node in two masks. Give each node one role.")
        else:
            say(name, "its masks are the split. Pass split='0.2/0.4/0.4' for a random one.")
            arrays["split"] = np.select([m.astype(bool) for m in masks.values()], list(masks), "")
    return _graph(name, arrays)


def _load(path: Path) -> dict[str, Any]:
    """Reads every header first, so that a small file cannot unpack to more than fits."""
    with ZipFile(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        wanted = {k: members.pop(n) for k, names in NAMES.items() for n in names if n in members}
        size = 0
        for member in wanted.values():
            with archive.open(member) as file:
                is_first = npy.read_magic(file) == (1, 0)
                shape, _, dtype = (
                    npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
                )(file)
            if dtype.hasobject:
                raise InputError(
                    f"{path}: {member} holds pickled objects, which could run code and are never "
                    "opened. Save it as numbers or as str."
                )
            size += math.prod(shape) * max(dtype.itemsize, 4)
        check_size(f"{path}, unpacked,", size, copies=4)
        if members:
            say(path, f"ignored {listed(sorted(members))}.")
        return {k: npy.read_array(archive.open(m), allow_pickle=False) for k, m in wanted.items()}


def _csr(path: Path, arrays: Mapping[str, Any], name: str) -> Any:
    if lacking := [key for part in CSR if (key := f"{name}_{part}") not in arrays]:
        raise InputError(f"{path} lacks {listed(lacking)}. Save all four parts of a CSR matrix.")
    *parts, (rows, width) = (arrays[f"{name}_{part}"] for part in CSR)
    check_shape(path, int(rows), int(width) if name == "attr" else 0)
    matrix = sparse.csr_array(tuple(parts), shape=(rows, width))
    matrix.check_format(full_check=True)  # SciPy would crash on a bad index later
    return matrix


def _graph(source: object, arrays: Mapping[str, Any]) -> GraphData:
    size = len(np.atleast_1d(arrays["label"]))
    columns = {key: _column(source, key, arrays[key], size) for key in SPECIAL if key in arrays}
    features, edges = arrays.get("features", np.zeros((size, 0))), arrays["edges"]
    if features.ndim != 2 or features.shape[0] != size or features.dtype.kind not in "biuf":
        raise InputError(
            f"{source}: the features have the shape {features.shape} and the type "
            f"{features.dtype}. Give a row of numbers for each of the {size:,} labels."
        )
    values = features.data if sparse.issparse(features) else features
    if values.size and not -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST:
        entries = sparse.coo_array(features.astype(np.float64))
        first = np.argmax(~(np.abs(entries.data) <= LARGEST))
        raise InputError(
            f"{source}, features, row {entries.row[first]}, column {entries.col[first]}: "
            f"{entries.data[first]} is no finite number. Replace it."
        )
    edges = edges.T if edges.ndim == 2 and edges.shape[1] != 2 else edges
    if edges.size and (edges.shape[1:] != (2,) or edges.dtype.kind not in "iuf"):
        raise InputError(f"{source}: edges have the shape {edges.shape}. Give rows of two numbers.")
    edges = edges.reshape(-1, 2)
    for row in np.flatnonzero(~((edges >= 0) & (edges < size) & (edges % 1 == 0)).all(axis=1)):
        raise InputError(
            f"{source}, edges, row {row}: {edges[row].tolist()} leads to an unknown node. Number "
            f"the nodes from 0 to {size - 1}."
        )
    return assemble(source, features.astype(np.float32, copy=False), edges, columns, None)


def _column(source: object, name: str, values: Array, size: int) -> Column:
    """As text, in which -1 and NaN are empty."""
    if values.shape not in ((size,), (size, 1)) or values.dtype.kind not in "biufUS":
        raise InputError(
            f"{source}: {name} has the shape {values.shape} and the type {values.dtype}. Give one "
            f"number or text for each of the {size:,} nodes."
        )
    values = values.ravel()
    cells = np.strings.strip(values.astype(TEXT))
    if values.dtype.kind in "if":
        cells[(values == -1) | np.isnan(values)] = ""
    return Column(name, cells, lambda row: f"{source}, {name}, row {row}")
