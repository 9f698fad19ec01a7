import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

import structpred as sp
from structpred_vision.images import Photo

from .pictures import scene

PIXELS, _ = scene(0)
GRAY = PIXELS[..., 1]


def read(source):
    picture, size = Photo(source).read(10_000)
    assert picture.mode == "RGB"
    return np.asarray(picture).astype(int), size


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("gray.PNG", Image.fromarray(GRAY), GRAY[..., None]),
        ("deep.png", Image.fromarray(GRAY.astype(np.uint16) * 257), GRAY[..., None]),
        ("deep.tif", Image.fromarray(GRAY.astype(">u2") * np.uint16(257)), GRAY[..., None]),
        ("float.tif", Image.fromarray(GRAY / np.float32(255)), GRAY[..., None]),
        ("alpha.png", Image.fromarray(PIXELS).convert("RGBA"), PIXELS),
        ("clear.png", Image.new("RGBA", (48, 36), (9, 9, 9, 0)), 255),
        ("ink.tiff", Image.fromarray(PIXELS).convert("CMYK"), PIXELS),
    ],
)
def test_kinds_of_file_give_the_same_colors(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    pixels, size = read(tmp_path / name)
    assert size == (48, 36)
    assert np.abs(pixels - expected).max() <= 1


@pytest.mark.parametrize("pixels", [GRAY, PIXELS], ids=["gray", "color"])
@pytest.mark.parametrize(
    ("scale", "kind"),
    [
        (1, "u2"),
        (4, "u2"),
        (16, "u2"),
        (4095 / 255, ">u2"),
        (64, "i2"),
        (257, "u2"),
        (1 / 255, "f2"),
        (1 / 255, "f8"),
        (1, "f4"),
        (16, "f4"),
        (257, "f4"),
    ],
)
def test_a_deep_tiff_gives_what_its_8_bit_copy_gives(tmp_path, pixels, scale, kind):
    tifffile.imwrite(
        tmp_path / "deep.tif",
        (pixels * float(scale)).astype(kind),
        photometric="rgb" if pixels.ndim == 3 else None,
    )
    assert (read(tmp_path / "deep.tif")[0] == read(pixels)[0]).all()


@pytest.mark.parametrize("scale", [16, 256, 257])
def test_a_dark_image_that_was_widened_stays_dark(scale):
    assert (read(PIXELS // 8 * np.uint16(scale))[0] == PIXELS // 8).all()


def test_a_deep_tiff_is_read_as_its_tags_say(tmp_path):
    deep, path = PIXELS * np.uint16(16), tmp_path / "deep.tif"
    tifffile.imwrite(path, deep.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    assert (read(path)[0] == PIXELS).all()
    tifffile.imwrite(path, np.rot90(deep), extratags=[(274, "H", 1, 6)])
    assert (read(path)[0] == PIXELS).all()
    tifffile.imwrite(path, ~(GRAY * np.uint16(257)), photometric="miniswhite")
    assert (read(path)[0] == GRAY[..., None]).all()
    tifffile.imwrite(path, np.dstack([deep, np.full_like(deep[..., 0], 65_535)]))
    assert (read(path)[0] == PIXELS).all()
    tifffile.imwrite(path, GRAY * np.uint16(2) + 1, extratags=[(281, "H", 1, 4095)])
    assert (read(path)[0] == GRAY[..., None] // 8).all()
    tifffile.imwrite(path, GRAY - np.float32(100))
    with pytest.raises(sp.StructpredError, match=r"deep\.tif: .* not from -"):
        read(path)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_a_file_of_several_pictures_is_refused(tmp_path, suffix):
    first, second = Image.fromarray(PIXELS), Image.fromarray(255 - PIXELS)
    first.save(tmp_path / f"stack.{suffix}", save_all=True, append_images=[second])
    with pytest.raises(sp.StructpredError, match=f"stack.{suffix}.* (2 pages|animation)"):
        read(tmp_path / f"stack.{suffix}")


def test_previews_are_not_further_pictures(tmp_path):
    picture = Image.fromarray(PIXELS)
    picture.save(tmp_path / "phone.jpg", "MPO", save_all=True, append_images=[picture.reduce(2)])
    with tifffile.TiffWriter(tmp_path / "scan.tif") as tiff:
        tiff.write(PIXELS)
        tiff.write(PIXELS[::2, ::2], subfiletype=1)
    assert read(tmp_path / "phone.jpg")[1] == read(tmp_path / "scan.tif")[1] == (48, 36)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exif_turns_an_image_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / f"turned.{suffix}", exif=exif)
    pixels, size = read(tmp_path / f"turned.{suffix}")
    assert size == (48, 36)
    assert np.abs(pixels - PIXELS).mean() < 15


@pytest.mark.parametrize(
    "source",
    [PIXELS, PIXELS / 255, PIXELS.astype(int), PIXELS * np.uint16(257), Image.fromarray(PIXELS)],
)
def test_images_in_memory(source):
    assert (read(source)[0] == PIXELS).all()


@pytest.mark.parametrize(
    "source", [None, np.zeros((3, 8, 8)), np.full((4, 4), np.nan), PIXELS - 99.0]
)
def test_other_things_are_no_images(source):
    with pytest.raises(sp.StructpredError, match="an image"):
        read(source)


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (300, 1), (2, 2), (7, 5), (3000, 2000)])
def test_any_size_is_answered_at_that_size(model, tmp_path, size):
    Image.fromarray(PIXELS).resize(size).save(tmp_path / "photo.jpg")
    [parsed] = model.predict([tmp_path / "photo.jpg"])
    assert parsed.mask().shape == size[::-1]
    assert parsed.segments.size <= 40_000
    assert parsed.boxes[-1].tolist() == [0, 0, *size]


def test_broken_files_are_named(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:700])
    (tmp_path / "text.png").write_text("not a picture")
    tifffile.imwrite(tmp_path / "whole.tif", GRAY / 255, compression="zlib")
    (tmp_path / "cut.tif").write_bytes((tmp_path / "whole.tif").read_bytes()[:700])
    (tmp_path / "head.tif").write_bytes(b"II*\0\xff\0\0\0")
    for name in ("cut.tif", "head.tif", "cut.jpg", "text.png", "absent.png"):
        with pytest.raises(sp.StructpredError, match=name):
            read(tmp_path / name)


@pytest.mark.parametrize("side", [13_100, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(sp.StructpredError, match="170 megapixels"):
        read(path)
