"""Text however it was saved, and output that harms nothing."""

import os
import stat
import sys

import pytest

from wavesim import InputError
from wavesim.base.files import decode_text, write_whole

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links, pipes and modes")


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("é\r\nb\r".encode("utf-16"), "é\nb\n"),
        (b"x\xa0y\n", "x y\n"),
        (b"\n```yaml\r\na: 1\r\n```\r\n", "\n\na: 1\n"),
    ],
)
def test_text_is_read_with_its_lines_in_place(data, text):
    assert decode_text(data, "file") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["", "é", "aé", "€€€€", "; ±½°\n", "# “Größe” … µs\n", "a: 1\n" * 999 + "é"])
def test_short_text_is_not_garbled(text, encoding):
    assert decode_text(text.encode(encoding), "file") == text


@pytest.mark.parametrize("text", ["# \xd7\nmemory:\n", "# ±½°\nversion: 1\n"])
def test_utf_8_that_a_detector_takes_for_another_encoding(text):
    assert decode_text(text.encode(), "file") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late_in_a_large_file(encoding):
    text = "s_nop 0\n" * 200_000 + "; café\ns_endpgm\n"
    assert decode_text(text.encode(encoding), "file") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("comment", ["矩阵乘法的内核" * 20, "ядро", "😀", "coding: cp1252 é"])
def test_comments_in_any_language(comment, encoding):
    text = f"# {comment}\ngrid: [1]\n"
    assert decode_text(text.encode(encoding), "file") == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["grid: [1]\n", "s_nop 0 ; café\ns_endpgm\n", '{"a": [1, 2]}'])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_wide_text_in_either_byte_order(text, encoding, mark):
    assert decode_text((mark + text).encode(encoding), "file") == text


@pytest.mark.parametrize("data", [b"a: \x81\n", b"a: 1\n\0\0", bytes(64)])
def test_what_is_not_text_is_refused(data):
    with pytest.raises(InputError, match="file is not a text file"):
        decode_text(data, "file")


@posix
def test_output_goes_through_a_link_and_keeps_its_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_whole(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o600)


@posix
def test_output_to_a_pipe_does_not_replace_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        write_whole(tmp_path / "pipe", b"new")
        assert pipe.read() == b"new"
    assert (tmp_path / "pipe").is_fifo()


def test_a_failed_write_leaves_what_was_there(tmp_path, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "out").write_text("old")
    monkeypatch.setattr(type(tmp_path), "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        write_whole(tmp_path / "out", b"new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}
