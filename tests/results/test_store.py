import csv
import io
import json

import pytest

from fedbench import InputError
from fedbench.results.record import Record
from fedbench.results.store import Store
from fedbench.results.table import to_csv
from helpers import row_of


def test_a_record_reads_back_but_a_failed_one_is_no_result(tmp_path):
    record = Record(row=row_of(), curves={"val_accuracy": [1.5, None]}, confusion=[[1]])
    Store(tmp_path).save(record)
    Store(tmp_path).save(Record(row=row_of(seed=1, status="failed")))
    assert Store(tmp_path).finished("fedavg0", "abc") == record
    assert Store(tmp_path).finished("fedavg0", "edited") is None
    assert Store(tmp_path).finished("fedavg1", "abc") is None


def test_a_row_never_mixes_versions(tmp_path):
    old, other, new = row_of(seed=1), row_of("aura"), row_of(fingerprint="new")
    for row in (old, other, new):
        Store(tmp_path).save(Record(row=row))
    assert Store(tmp_path).rows() == ([other, new], [old])


def test_a_table_never_mixes_versions_of_what_its_methods_share(tmp_path):
    old, new = row_of("aura"), row_of(setting_fingerprint="another partitioner")
    for row in (old, new):
        Store(tmp_path).save(Record(row=row))
    assert Store(tmp_path).rows() == ([new], [old])


def test_a_damaged_record_is_left_out_with_a_warning(tmp_path, caplog):
    Store(tmp_path).save(Record(row=row_of()))
    (tmp_path / "runs" / "bad.json").write_text('{"row": ')
    assert Store(tmp_path).rows() == ([row_of()], [])
    assert "bad.json is damaged" in caplog.text


def test_a_newer_format_is_refused(tmp_path):
    Store(tmp_path).save(Record(row=row_of(format=2)))
    with pytest.raises(InputError, match="format 2"):
        Store(tmp_path)


def test_somebody_elses_table_is_not_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="would lose"):
        Store(tmp_path)


def test_csv_leaves_missing_values_empty_and_formulas_inert():
    row = row_of("=1+1", score=None, error='a, "b"\nc', marks=["x", "y"])
    (line,) = csv.DictReader(io.StringIO(to_csv([row])))
    assert (line["method"], line["score"], line["error"]) == ("'=1+1", "", row.error)
    assert (line["marks"], json.loads(line["settings"])) == ("x; y", row.settings)
