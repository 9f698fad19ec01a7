import json

import pytest

import structpred as sp
from structpred_caption.data.caption_files import read_entries
from structpred_caption.data.datasets import read_examples, read_results
from structpred_caption.words import tokenize

EXPECTED = {"a café.jpg": ["a dog running", "2 dogs"], "B.PNG": ["stop sign"]}
TOKENS = 'a café.jpg#0\tA dog, running .\nB.PNG#0\t"Stop" sign\na café.jpg#1\t2 dogs\n'
COCO = {
    "images": [{"id": 1, "file_name": "a café.jpg"}, {"id": 2, "file_name": "B.PNG"}],
    "annotations": [
        {"image_id": 1, "caption": "A dog, running."},
        {"image_id": "2", "caption": "Stop sign"},
        {"image_id": 1, "caption": "2 dogs"},
    ],
}
KARPATHY = {
    "images": [
        {
            "filename": "a café.jpg",
            "split": "restval",
            "sentences": [{"raw": "A dog, running."}, {"tokens": ["2", "dogs"]}],
        },
        {"filename": "B.PNG", "split": "test", "cocoid": 7, "sentences": [{"raw": "stop sign"}]},
    ]
}
FILES = {
    "coco.JSON": json.dumps(COCO, indent=1),
    "dataset.json": json.dumps(KARPATHY),
    "Flickr8k.token.txt": TOKENS + "2258277193_586949ec62.jpg.1#0\tNot in the data set .",
    "spaces.txt": TOKENS.replace("\t", "  "),
    "kaggle.txt": 'image,caption\na café.jpg,"A dog,\nrunning"\nB.PNG,"""Stop"" sign"\n'
    "a café.jpg,2 dogs",
    "sheet.csv": "My photos;;\n;;\nCaption;File;Stars\nA dog, running;a café.jpg;5\n"
    "Stop sign;B.PNG;1\n;;\n2 dogs;a café.jpg;2\n",
    "wide.csv": 'image,caption,Caption 2\na café.jpg,"A dog, running",2 dogs\nB.PNG,Stop sign',
    "lists.csv": 'filename,raw\na café.jpg,"[""A dog, running"", ""2 dogs""]"\n'
    "B.PNG,['Stop sign']",
    "numpy.tsv": "captions\tfile\n['A dog, running' '2 dogs']\ta café.jpg\nStop sign\tB.PNG",
    "metadata.jsonl": '{"file_name": "a café.jpg", "text": ["A dog, running"]}\n'
    '{"file_name": "B.PNG", "Caption": "Stop sign"}\n{"file_name": "a café.jpg", "text": "2 dogs"}',
    "flickr30k.csv": "image_name| comment_number| comment\na café.jpg| 0| A dog , running\n"
    'B.PNG| 0| "Stop sign\na café.jpg| 1| 2 dogs\n',
}


def written(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_every_layout_reads_alike(tmp_path, name, windows):
    text = "\ufeff\r\n" + FILES[name].replace("\n", "\r\n\r\n") if windows else FILES[name]
    entries = read_entries(written(tmp_path / name, text))
    found = {e.file_name: [" ".join(tokenize(text)) for text in e.captions] for e in entries}
    assert found == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "lists no images"),
        ('{"images": [', "not valid JSON.*line 1"),
        ("[" * 100_000, "not valid JSON"),
        ('{"a": 1}', "not a caption file"),
        ('{"images": 3}', '"images" cannot be 3'),
        ('{"images": [{"id": 1}, {"id": 1, "file_name": "b"}]}', "another image has the id 1"),
        ('{"images": [], "annotations": [{"image_id": 4}]}', r"annotations\[0\]: the image 4"),
        ('[{"image_id": 4, "bbox": []}]', 'has no "caption"'),
        ('[{"image_id": 4, "caption": null}]', '"caption" cannot be null'),
        ('{"images": [{"filename": "a", "split": "x"}]}', "split 'x'"),
        ("a.jpg\tfine\njust words\n", "line 2: 'just words' is no image's file name"),
        ("a.jpg,a dog,a puppy\n", "could be several captions"),
        ("a.jpg,0,a dog\n", "could be several captions"),
        ("image,caption\na.jpg,a dog,a puppy\n", "line 2 has 3 cells"),
        ("image,caption,second caption\na.jpg,a dog,a puppy\n", "column 3 .* further captions"),
        ("image,caption\na.jpg,['a dog' ...]\n", "line 2: .* begins as a list"),
        ("image,caption,split\na.jpg,a dog,test\nb.jpg,a cat,\n", "line 3: other rows name"),
        ("a.jpg\t1\ta dog\n", "a header must name"),
        ('image,caption\na.jpg,"a dog\nb.jpg,a cat\n', "unexpected end"),
        ("image,caption,stars\na.jpg,a dog, running,5\n", "line 2 has 4 cells"),
        ("image,caption,comment\na.jpg,a dog,nice\n", "several columns"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_cause(tmp_path, content, cause):
    with pytest.raises(sp.StructpredError, match=cause):
        read_entries(written(tmp_path / "captions", content))


def test_utf16_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text(TOKENS, encoding="utf-16")
    with pytest.raises(sp.StructpredError, match="UTF-8"):
        read_entries(tmp_path / "a.txt")


def test_images_are_found_whatever_their_case_and_accents(tmp_path):
    files = [tmp_path / "Images" / name for name in ("a cafe\u0301.JPG", "B.PNG")]
    files[0].parent.mkdir()
    captions = written(tmp_path / "c.json", KARPATHY)
    with pytest.raises(sp.StructpredError, match=r"2 of its 2 images are missing.*images=FOLDER"):
        read_examples([captions], None)
    for file in [*files, tmp_path / ".DS_Store", tmp_path / "._c.json"]:
        file.touch()
    examples = read_examples([tmp_path], None)
    assert all(e.item.source.samefile(file) for e, file in zip(examples, files, strict=True))
    assert [(e.item.id, e.split) for e in examples] == [("a café.jpg", "train"), (7, "test")]
    moved = files[0].parent.rename(tmp_path / "elsewhere")
    assert read_examples([captions], moved)[1].item.source == moved / "B.PNG"


def test_flickr8k_lists_give_the_splits(tmp_path):
    written(tmp_path / "Flickr_8k.testImages.txt", "B.PNG\r\n")
    entries = read_entries(written(tmp_path / "Flickr8k.token.txt", TOKENS))
    assert [entry.split for entry in entries] == ["train", "test"]


@pytest.mark.parametrize("later", ["a.jpg", "A.JPG", "./a.jpg"])
def test_an_image_with_test_rows_is_not_trained_on(tmp_path, later):
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).touch()
    rows = f"a.jpg,seen,train\nb.jpg,one,train\n{later},unseen,test\nb.jpg,two,\nB.jpg,three,train"
    with pytest.warns(UserWarning, match="a.jpg, are in several splits"):
        examples = read_examples([written(tmp_path / "c.csv", f"image,text,split\n{rows}")], None)
    found = [(example.split, example.reference) for example in examples]
    assert found == [("train", ["one", "two", "three"]), ("test", ["unseen"])]


def test_results_find_their_images_in_subfolders(tmp_path):
    gold = written(tmp_path / "gold.csv", "cats/1.jpg,a cat\ndogs/1.jpg,a dog")
    results = written(tmp_path / "results.txt", "all/dogs/1.jpg\tdog\nall/cats/1.jpg\tcat")
    assert read_results(gold, results, False)[0] == [("cat",), ("dog",)]
    with pytest.raises(sp.StructpredError, match=r"could be cats/1\.jpg or dogs/1\.jpg"):
        read_results(gold, written(results, "1.jpg\tcat"), True)


def test_results_must_cover_the_gold_images(tmp_path):
    gold = written(tmp_path / "gold.json", COCO)
    results = written(tmp_path / "results.json", [{"image_id": 2, "caption": "A sign."}])
    with pytest.raises(sp.StructpredError, match="lacks 1 of the 2"):
        read_results(gold, results, False)
    assert read_results(gold, results, True) == ([("a", "sign")], [[("stop", "sign")]])
    for bad, cause in [
        ([{"image_id": 9, "caption": "a"}], "9 has no captions"),
        ([{"image_id": 2, "caption": "a"}] * 2, "exactly one"),
        ([{"image_id": 2, "caption": "a " * 201}], "limit is 200"),
    ]:
        with pytest.raises(sp.StructpredError, match=cause):
            read_results(gold, written(results, bad), True)
