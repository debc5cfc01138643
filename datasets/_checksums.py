"""SHA256SUMS lists some files twice: upstream's, and a compressed copy of the same arrays."""

from importlib.resources import files

from fedbench import DataFile


def data_file(path: str, address: str) -> DataFile:
    """The file at `path` in a data folder, which is published under `address`."""
    lines = files(__package__).joinpath("SHA256SUMS").read_text().splitlines()
    accepted = tuple(checksum for checksum, name in map(str.split, lines) if name == path)
    return DataFile(path, f"{address}/{path.rpartition('/')[2]}", accepted)
