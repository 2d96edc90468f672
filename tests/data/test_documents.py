import io

import pytest

from dasbench.data.documents import read_documents
from dasbench.errors import DasbenchError


def test_a_text_file_or_standard_input_is_one_document(tmp_path, monkeypatch):
    content = "\ufeffCafé shuts.\r\n\r\nOwner retires.\r\n".encode()
    (tmp_path / "a.TXT").write_bytes(content)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    documents = read_documents("-")
    assert [document.source for document in documents] == ["Café shuts.\n\nOwner retires."]
    assert read_documents(tmp_path / "a.TXT") == documents


def test_a_table_keeps_its_order_and_its_repeats(tmp_path):
    (tmp_path / "a.csv").write_text("text\nb\na\nb\n")
    documents = read_documents(tmp_path / "a.csv")
    assert [document.source for document in documents] == ["b", "a", "b"]
    assert len({document.id for document in documents}) == 3


def test_a_cell_that_reads_like_a_column_name_is_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("kind,words\npost,first\npost,second\n")
    with pytest.raises(DasbenchError, match=r"line 1: .*--columns"):
        read_documents(tmp_path / "a.csv")


def test_an_empty_or_missing_file_is_refused(tmp_path):
    with pytest.raises(DasbenchError, match="no file at"):
        read_documents(tmp_path / "a.txt")
    (tmp_path / "a.txt").write_text(" \n")
    with pytest.raises(DasbenchError, match="is empty"):
        read_documents(tmp_path / "a.txt")
