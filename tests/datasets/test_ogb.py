import gzip
import io
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import pytest

from fedbench import InputError
from fedbench.data.loading import load
from fedbench_datasets.ogb import Arxiv
from helpers import command

FEATURES = np.random.default_rng(0).normal(size=(200, 128)).round(6)
LABELS = np.arange(200) % 40
CITATIONS = np.stack([np.arange(1, 200), np.arange(199)], axis=1)


def packed(array):
    text = io.BytesIO()
    np.savetxt(text, array, fmt="%s", delimiter=",")
    return gzip.compress(text.getvalue(), mtime=0)


MEMBERS = {
    "arxiv/RELEASE_v1.txt": b"",
    "arxiv/raw/edge.csv.gz": packed(CITATIONS),
    "arxiv/raw/node-feat.csv.gz": packed(FEATURES),
    "arxiv/raw/node-label.csv.gz": packed(LABELS),
}


def archive(changes=None, compression=ZIP_STORED):
    content = io.BytesIO()
    with ZipFile(content, "w", compression) as file:
        for name, data in (MEMBERS | (changes or {})).items():
            if data is not None:
                file.writestr(name, data)
    return content.getvalue()


def link():
    member = ZipInfo("arxiv/link")
    member.external_attr = 0o120777 << 16
    return member


def test_the_archive_is_downloaded_once_and_read(server, sources, caplog):
    server.body = archive()
    for _ in range(2):
        graph = load(Arxiv(), replace(sources, mirror=server.url))
        assert graph.features == pytest.approx(FEATURES)
        assert (graph.labels == LABELS).all()
        assert graph.adjacency.nnz == 2 * 199
    assert server.asked == ["/arxiv.zip"]
    assert "holds 200 nodes, but the published ogbn-arxiv has 169343" in caplog.text


FAULTS = {
    "cut short or damaged": archive()[:-300],
    "is cut short": archive()[:900] + b"x" + archive()[901:],
    "web page": b"<!doctype html>",
    "lacks arxiv/raw/edge": archive({"arxiv/raw/edge.csv.gz": None}),
    "edge.csv.gz is damaged": archive({"arxiv/raw/edge.csv.gz": packed(CITATIONS)[:-9]}),
    "label.csv.gz is damaged": archive({"arxiv/raw/node-label.csv.gz": gzip.compress(b"")}),
    "127 columns, not 128": archive({"arxiv/raw/node-feat.csv.gz": packed(FEATURES[:, 1:])}),
    "199 labels but 200 rows": archive({"arxiv/raw/node-label.csv.gz": packed(LABELS[1:])}),
    "beyond the 40 classes": archive({"arxiv/raw/node-label.csv.gz": packed(LABELS + 1)}),
    "from 0 to 199": archive({"arxiv/raw/edge.csv.gz": packed(CITATIONS + 1)}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_archive_is_refused_and_nothing_is_kept(server, sources, tmp_path, message):
    server.body = FAULTS[message]
    with pytest.raises(InputError, match=message):
        load(Arxiv(), replace(sources, mirror=server.url))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    "member", ["../../evil", "/evil", "arxiv/raw/edge.csv.gz/../../../../evil", link()]
)
def test_nothing_but_the_wanted_members_leaves_an_archive(server, sources, tmp_path, member):
    server.body = archive({member: b"../.."})
    assert load(Arxiv(), replace(sources, mirror=server.url)).size == 200
    kept = {path.name for path in tmp_path.rglob("*.*") if path.parent.name != "parsed"}
    assert kept == {"edge.csv.gz", "node-feat.csv.gz", "node-label.csv.gz"}
    assert not list(tmp_path.parent.rglob("evil"))


def test_an_archive_that_would_unpack_to_too_much_is_refused(server, sources, monkeypatch):
    server.body = archive({"filler": bytes(2**20)}, ZIP_DEFLATED)
    monkeypatch.setattr("fedbench.data.download.LARGEST", 2**20)
    with pytest.raises(InputError, match="would unpack to over"):
        load(Arxiv(), replace(sources, mirror=server.url))


def test_the_users_own_raw_files_are_read_and_never_deleted(sources):
    raw, offline = sources.data_dir / "ogbn_arxiv" / "raw", replace(sources, offline=True)
    with pytest.raises(InputError, match=r"Put arxiv\.zip from .* into .*ogbn_arxiv"):
        load(Arxiv(), offline)
    raw.mkdir(parents=True)
    for name, data in MEMBERS.items():
        (raw / name.rpartition("/")[2]).write_bytes(data)
    assert load(Arxiv(), offline).size == 200
    (raw / "edge.csv.gz").write_bytes(b"broken")
    with pytest.raises(InputError, match="is damaged"):
        load(Arxiv(), offline)
    assert len(list(raw.iterdir())) == 4


@pytest.mark.thorough
def test_the_command_runs_on_an_archive_in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDBENCH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "ogbn_arxiv" / "raw").mkdir(parents=True)
    (tmp_path / "ogbn_arxiv" / "raw" / "arxiv.zip").write_bytes(archive())
    flags = "--datasets ogbn-arxiv --protocol personalized --clients 2 --seeds 1 --rounds 2"
    result = command("run", "--methods", "fedaux", "--data-dir", ".", *flags.split(), cwd=tmp_path)
    assert result.returncode == 0
    assert "split=0.05/0.475/0.475" in result.stdout
