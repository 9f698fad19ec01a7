import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

import structpred as sp
from structpred_vision.data.class_table import parse_legend
from structpred_vision.modality import Vision

from .pictures import scene

MASK = scene(0)[1]
COLORS = np.array([(0, 0, 255), (0, 128, 0), (255, 0, 0)], np.uint8)


def read(folder, **settings):
    return [example.reference for example in Vision.create(**settings).read_examples([folder])]


def with_palette(indices, colors):
    image = Image.fromarray(indices)
    image.putpalette(colors.ravel())
    return image


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("0.regions.txt", lambda path: np.savetxt(path, MASK, "%d")),
        ("0.txt", lambda path: np.savetxt(path, MASK, "%.1f", ";", "\r\n", encoding="utf-8-sig")),
        ("0.npy", lambda path: np.save(path, MASK)),
        ("0.PNG", Image.fromarray(MASK.astype(np.uint16)).save),
        ("0.png.png", Image.fromarray(MASK).convert("RGB").save),
        ("0_mask.png", Image.fromarray(COLORS[MASK]).save),
        ("0.png", with_palette(MASK, COLORS // 3).save),
        ("0.png", with_palette(2 - MASK, COLORS[::-1]).save),
    ],
)
def test_kinds_of_mask_give_the_same_classes(folder, name, write):
    (folder / "classes.txt").write_text("sky 0 0 255\nground #008000\nbox,255,0,0")
    (folder / "labels/0.png").unlink()
    write(folder / "labels" / name)
    assert (read(folder)[0].classes.array() == MASK).all()


@pytest.mark.parametrize(
    "text",
    [
        "sky\nwet road",
        "# my classes\n\nsky \n\nwet road\n",
        "1 wet road\n0 sky",
        "name\nsky\nwet\u00a0road",
        "Classes:\n0: sky\n1: wet road",
        "id name\n0 sky\n1 wet road",
        "sky,0,\nwet road,1,",
        "Class ID,Class name\n0.0,sky\n1.0,wet road\n,\n",
        "name\tcolor\nsky\t(1, 2, 3)\nwet road\t040506",
        'id;name\n0;"sky"\n1;"wet road"',
        "name,id\nwet road,1\nsky,0",
        "name,r,g,b\nsky,1,2,3\nwet road,4,5,6",
        "My classes\nb;g;r;note;name\n3;2;1;7;sky\n6;5;4;;wet road",
        "1 2 3\tsky\n4 5 6\twet road",
        "0 sky 1 2 3\n1 wet road 4 5 6",
        "# label:color_rgb:parts:actions\nsky:1,2,3::\nwet road:4,5,6::",
    ],
)
def test_kinds_of_class_table(text):
    legend = parse_legend(text.splitlines(), "classes.txt")
    assert legend.names == {0: "sky", 1: "wet road"}
    assert legend.colors == ({0: 0x010203, 1: 0x040506} if "6" in text else {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sky\nground\n", "has class 2, which has no name"),
        ("", "names no class"),
        ("1.0 sky\n2.0 ground", "line 1: .* whole numbers"),
        ("name,description\nsky,blue\nground,\nbox,", "line 1: .* could be a class or a header"),
        ("label\nsky\nground", "line 1: .* could be a class or a header"),
        ("Street survey 2026\n\nsky\nground\nbox", "line 1: .* could be a class or a title"),
        ("Our classes\nsky\nground\nbox", "line 1: .* could be a class or a title"),
        ("code,name,color\n1,a,#000000\n2,b,#ffffff", "could count from 0, or .* 'code'"),
        ("id,name,label\n0,sky,1", "could be 'name' or 'label'"),
        ("id,name\n0,sky\n1,wet, road", "line 3 has 3 cells"),
        ("id,name\n0,sky\nTotal,", "line 3: 'Total' is no id"),
        ("sky\n2 wheeler\nbox", "line 2: give every class an id"),
        ("sky,1.0,2.0,3.0", "line 1: .* whole numbers"),
    ],
)
def test_a_doubtful_class_table_is_refused(folder, text, message):
    (folder / "classes.txt").write_text(text)
    with pytest.raises(sp.StructpredError, match=message):
        read(folder)


@pytest.mark.parametrize("name", ["=1+1", "C++", "a=b", "zone 2", "3d", '12" pipe', "天空"])
@pytest.mark.parametrize("form", ["{}", "0 {}", "{} #102030", "id,name\n0,{}"])
def test_a_name_is_kept_as_written(form, name):
    assert parse_legend(form.format(name).splitlines(), "classes.txt").names == {0: name}


def test_a_mask_without_an_image_is_named(folder):
    (folder / "images/1.png").unlink()
    with pytest.warns(UserWarning, match=r"labels/1\.png: no image goes with"):
        assert len(read(folder)) == 2


def test_a_class_table_above_is_for_splits_only(folder):
    (folder / "classes.txt").rename(folder.parent / "classes.txt")
    assert not read(folder)[0].legend.names
    assert read(folder.rename(folder.with_name("Train")))[0].legend.name(0) == "sky"


def test_stray_files_and_spellings_change_nothing(folder):
    (folder / "images/1.png").rename(folder / "images" / unicodedata.normalize("NFD", "1 Été.PNG"))
    (folder / "labels/1.png").rename(folder / "labels/1 été.png")
    for stray in ("images/.DS_Store", "images/._0.png", "labels/._0.png", "images/Thumbs.db"):
        (folder / stray).write_bytes(b"\0")
    (folder / "images").rename(folder / "Images")
    assert [
        (truth.classes.array() == scene(i)[1]).all() for i, truth in enumerate(read(folder))
    ] == [True] * 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), r"images/1\.png has no mask"),
        (Image.fromarray(MASK[:20]).save, r"labels/1\.png is 48 x 20, but .* is 48 x 36"),
        (Image.fromarray(COLORS[MASK]).save, r"1\.png: no class has the color #0000ff"),
        (lambda path: path.write_text("x"), r"labels/1\.png: not a readable"),
        (lambda path: path.with_suffix(".regions.txt").write_text("1 2\n3"), r"1\.regions\.txt"),
        (lambda path: shutil.copy(path, path.with_suffix(".tif")), "go by one name"),
    ],
)
def test_a_bad_mask_is_named(folder, damage, message):
    damage(folder / "labels/1.png")
    with pytest.raises(sp.StructpredError, match=message):
        read(folder)


def test_void_by_setting_name_and_convention(folder):
    assert ((read(folder, void=0)[0].classes.array() == -1) == (MASK == 0)).all()
    assert ((read(folder, classes="a,unlabeled,c")[0].classes.array() == -1) == (MASK == 1)).all()
    Image.fromarray(np.where(MASK == 2, 255, MASK)).save(folder / "labels/0.png")
    assert ((read(folder)[0].classes.array() == -1) == (MASK == 2)).all()


def test_copies_of_an_image_share_a_fingerprint(folder):
    shutil.copy(folder / "images/0.png", folder / "images/2.png")
    first, second, third = (e.item.fingerprint for e in Vision.create().read_examples([folder]))
    assert first == third != second


@pytest.mark.parametrize(
    "text",
    [
        "image,scene\n0.png,sea side\n1.png,city\n2.png,city",
        "sep=,\n0.png,sea side\n1.png,city\n2.png,City.",
        "\ufeff0.png,sea side\r\n\r\n1.png , city\r\n2.png,City\r\n,\r\n",
        "My scenes\nScene;File\nsea side;0.PNG\ncity;1.PNG\ncity;2.PNG\n",
        'place\tname\tscene\nx\timages/0\t"sea side"\ny\timages\\1\tcity\nz\t./2\tcity',
        ",image,scene\n0,0.png,sea side\n1,1.png,city\n2,2.png,city\n3,other.png,city",
    ],
)
def test_kinds_of_scene_table(folder, text):
    (folder / "scenes.csv").write_bytes(text.encode())
    assert [truth.scene_type for truth in read(folder)] == ["sea side", "city", "city"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"0.png,a\nl.png,b\n2.png,b", "line 2: there is no image 'l.png'"),
        (b"0.png,a\n0.png,b", "line 2: 0 is already 'a'"),
        (b"0.png,a,b", "which column"),
        (b"l.png,a\n1.png,b\n2.png,b", "line 1: there is no image 'l.png'"),
        (b"image,scene\n0.png,sea, side", "line 2 has 3 cells"),
        (b"image,scene", "no row"),
        ("0.png,forêt".encode("latin-1"), "line 1 is not UTF-8"),
    ],
)
def test_a_doubtful_scene_table_is_refused(folder, text, message):
    (folder / "scenes.csv").write_bytes(text)
    with pytest.raises(sp.StructpredError, match=message):
        read(folder)
