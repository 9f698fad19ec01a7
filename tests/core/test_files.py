import gzip
import io
import warnings

import pytest

import structpred as sp
from structpred.files import find_files, read_lines, stream_lines


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_are_read_through_links_and_without_hidden_files(tmp_path):
    touch(tmp_path, "data/b.TXT", "data/.DS_Store", "data/.git/x.txt", "far/é 1.txt")
    (tmp_path / "data/linked").symlink_to(tmp_path / "far")
    (tmp_path / "far/back").symlink_to(tmp_path / "data")
    found = find_files([tmp_path / "data"], [".txt"])
    assert [path.name for path in found] == ["b.TXT", "é 1.txt"]


def test_a_skipped_file_is_named_even_among_many(tmp_path):
    touch(tmp_path, "a.jpg", "z.HEIC", *(f"{number}.xmp" for number in range(100)))
    with pytest.warns(sp.StructpredWarning, match=r"z\.HEIC and 81 more"):
        assert find_files([tmp_path], [".jpg"]) == [tmp_path / "a.jpg"]


def test_what_is_plainly_not_data_is_skipped_in_silence(tmp_path):
    touch(tmp_path, "a.jpg", "README", "LICENSE.txt", "Thumbs.db", ".hidden", "notes.md", "a.csv")
    with warnings.catch_warnings(action="error"):
        assert find_files([tmp_path], [".jpg"], beside=[".csv"]) == [tmp_path / "a.jpg"]


def test_a_zarr_store_is_one_file(tmp_path):
    touch(tmp_path, "a.zarr/0/0", "a.zarr/zarr.json")
    assert find_files([tmp_path]) == find_files([tmp_path / "a.zarr"]) == [tmp_path / "a.zarr"]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("good_lines", [0, 2, 5000])
@pytest.mark.parametrize("bad", [b"caf\xe9 noir", b"a\0b"])
def test_a_decoding_error_gives_its_line(tmp_path, ending, good_lines, bad):
    (tmp_path / "f").write_bytes(ending.join([*["déjà vu".encode()] * good_lines, bad, b"more"]))
    with pytest.raises(sp.StructpredError, match=f"f, line {good_lines + 1} is not UTF-8"):
        list(read_lines(tmp_path / "f"))


def test_a_long_line_comes_in_pieces_and_counts_once():
    with pytest.raises(sp.StructpredError, match="pipe, line 2 "):
        list(stream_lines(io.StringIO("abcdefgh\n\0"), "pipe", limit=3))


def test_gzipped_text_is_read_unless_it_is_cut_short(tmp_path):
    packed, path = gzip.compress(b"\xef\xbb\xbfa\r\nb"), tmp_path / "f.gz"
    path.write_bytes(packed)
    assert list(read_lines(path)) == ["a\n", "b"]
    path.write_bytes(packed[:-10])
    with pytest.raises(sp.StructpredError, match=r"f\.gz is a damaged gzip"):
        list(read_lines(path))
