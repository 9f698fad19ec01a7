import json
import pickle
import re
import shutil

import numpy as np
import pytest
from PIL import Image

import structpred as sp
from caption.toy import COLORS, SMALL, square, write_coco
from structpred.cli import run
from structpred.storage import read_state, write_state
from structpred.testing import check_modality
from structpred_caption.modality import Captioner


@pytest.fixture
def command(capfd):
    def command(*arguments, status=0):
        assert run(list(map(str, arguments))) == status
        return capfd.readouterr()

    return command


def test_conformance(toy_plugin, world):
    check_modality(Captioner.create(None, SMALL, epochs=1, device="cpu"), [world / "test.json"])


@pytest.mark.parametrize("rerank", ["none", "similarity", "consensus"])
@pytest.mark.parametrize("generator", ["maxent", "recurrent", "both"])
def test_every_system_names_the_color(model_file, generator, rerank):
    model = sp.load(model_file, "cpu", generator=generator, rerank=rerank)
    captions = model.predict([square(color, 9, 20) for color in COLORS])
    assert [caption.tokens[:3] for caption in captions] == [("a", c, "square") for c in COLORS]


def test_words_point_at_their_objects(model):
    captions = model.predict([square("red", 0, 32), square("blue", 32, 0)])
    assert [c.words[1].region.box for c in captions] == [(0, 32, 16, 48), (32, 0, 48, 16)]
    assert {word.word for word in captions[0].detections} & set(COLORS) == {"red"}
    assert captions[0].words[1].probability > 0.5


def test_cuda_predicts_as_the_cpu_does(model_file, cuda):
    images = [square("green", 3, 3)]
    cpu, gpu = (sp.load(model_file, d, max_length=3).predict(images)[0] for d in ("cpu", cuda))
    assert gpu.text == cpu.text
    np.testing.assert_allclose(gpu.scores, cpu.scores, rtol=1e-3, atol=1e-3)


def test_evaluate_and_score_agree(command, model_file, world, tmp_path):
    test = world / "test.json"
    figures = json.loads(command("evaluate", model_file, test, "--json").out)
    assert figures["bleu1"] == pytest.approx(1) and figures["cider"] > 3
    assert figures["word_ap"] > 0.95 and figures["text_to_image_r5"] == 1
    assert figures["copied"] == 1 and figures["distinct"] == 0.5
    assert 1 < figures["perplexity"] < 1.5 and 1 < figures["recurrent_perplexity"] < 1.5
    for form in ("coco", "text"):
        command("predict", model_file, test, "--format", form, "-o", tmp_path / form)
        scored = json.loads(command("score", "caption", test, tmp_path / form, "--json").out)
        assert scored.items() <= figures.items()


def test_a_bad_image_keeps_its_place(command, model_file, tmp_path):
    for name in ("000000000042.png", "c.PNG"):
        Image.fromarray(square("blue", 5, 5)).save(tmp_path / name)
    for name in ("b.jpg", ".DS_Store"):
        (tmp_path / name).write_text("not an image")
    out, err = command("predict", model_file, tmp_path, "--format", "json", status=1)
    first, missing, last = map(json.loads, out.splitlines())
    assert missing is None and "b.jpg" in err and last["caption"].startswith("a blue square")
    assert [word["word"] for word in first["words"]] == first["caption"].split()
    assert first["candidates"][0]["score"] <= first["score"]
    results = json.loads(command("predict", model_file, tmp_path, "--format", "coco", status=1).out)
    assert [result["image_id"] for result in results] == [42, str(tmp_path / "c.PNG")]
    assert command("predict", model_file, tmp_path / "c.PNG").out == last["caption"] + "\n"


def test_the_page_keeps_text_as_text(command, model_file, tmp_path):
    state = read_state(model_file)
    words = state["state"]["system"]["schema"]["words"]
    words[words.index("square")] = '"><script>'
    write_state(tmp_path / "model", state)
    Image.fromarray(square("red", 5, 5)).save(image := tmp_path / "a&b.png")
    page = command("predict", tmp_path / "model", image, "--format", "html").out
    assert "<script" not in page and "&lt;script&gt;</span><svg" in page and "a&amp;b" in page


def test_search_both_ways(command, model_file, world):
    test = world / "test.json"
    images = command("neighbors", model_file, test, "--query", "Greenish square", "-k", 2).out
    assert sorted(re.findall(r"test-(\d)\.png", images)) == ["1", "5"]
    query = world / "images" / "dev-2.png"
    lines = command("neighbors", model_file, test, "--query", query, "-k", 4).out.splitlines()
    assert ["blue" in line for line in lines] == [True] * 4
    assert "no word" in command("neighbors", model_file, test, "--query", "zzz", status=1).err


def test_fine_tuning_keeps_old_words_and_learns_new_ones(model_file, tmp_path):
    def tuned(**settings):
        model = sp.load(model_file, "cpu", **settings)
        return model.fit(model.read_examples([write_coco(tmp_path / "new.json", 8, 5, "tile")]))

    images = [square("red", 5, 5)]
    assert tuned().predict(images)[0].tokens[:3] == ("a", "red", "tile")
    frozen = {f"{s}.learning_rate": 1e-9 for s in ("detector", "maxent")}
    kept = tuned(generator="maxent", rerank="none", epochs=1, **frozen)
    assert kept.predict(images)[0].text.startswith("a red square in the dark")


def test_fine_tuning_on_a_few_images_keeps_what_was_learned(model, model_file, world):
    examples = [sp.Example(square("red", 5, 5), ["a red square in the dark", "a red square alone"])]
    tuned = sp.load(model_file, "cpu").fit(examples)
    before, after = (m.evaluate(m.read_examples([world / "test.json"])) for m in (model, tuned))
    assert after["cider"] > 0.95 * before["cider"] and after["word_ap"] > 0.95
    assert "alone" in tuned.system.vocabulary.words
    assert tuned.describe()["training_images"] == model.describe()["training_images"] + 1


def test_the_first_weights_compete_in_fine_tuning(model, model_file, world):
    examples = model.read_examples([world / "test.json"])
    wrong = [example._replace(reference=["the a in dark"]) for example in examples]
    tuned = sp.load(model_file, "cpu", {"recurrent.learning_rate": 1}, epochs=1)
    tuned.fit(wrong, model.read_examples([world / "dev.json"])[:8])
    assert (tuned.system.weights["recurrent"].flat == model.system.weights["recurrent"].flat).all()


def test_a_model_on_the_gpu_pickles_as_numpy(model_file, cuda):
    model = sp.load(model_file, cuda, max_length=3)
    copy = pickle.loads(pickle.dumps(model))
    assert {type(weights.flat) for weights in copy.system.weights.values()} == {np.ndarray}
    assert copy.predict([square("green", 3, 3)])[0].text == "a green square"


def test_cider_is_undefined_for_one_image(command, tmp_path):
    (tmp_path / "gold.csv").write_text("a.png,a red box\na.png,a crate")
    (tmp_path / "results.csv").write_text("a.png,a red box")
    out, err = command(
        "score", "caption", tmp_path / "gold.csv", tmp_path / "results.csv", "--json"
    )
    assert json.loads(out)["cider"] is None and json.loads(out)["rouge_l"] == 1
    assert "CIDEr-D is undefined for one image" in err


def test_a_featurizer_must_give_patches():
    with pytest.raises(sp.StructpredError, match="a featurizer of patches"):
        Captioner.create(featurizer="image-regions")


def test_training_on_one_image_forgets_where_it_was(command, toy_plugin, tmp_path):
    data = write_coco(tmp_path / "one.json", 1, 0)
    folder = shutil.move(tmp_path / "images", tmp_path / "private")
    settings = ["featurizer=toy-patches", f"images={folder}", "epochs=2", "units=4"]
    command("train", "caption", data, "-o", tmp_path / "m", *(f"--set={s}" for s in settings))
    assert b"private" not in (tmp_path / "m").read_bytes()
    assert sp.load(tmp_path / "m").predict([square("red", 0, 0)])[0].text


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("schema/ngrams/words", lambda words: words + 1000),
        ("schema/ngrams/offsets", lambda offsets: offsets[::-1]),
        ("schema/prior", lambda prior: prior * 0),
        ("schema/words", lambda words: words[:-1]),
        ("memory/columns", lambda columns: columns.astype(int) + 10**6),
        ("memory/vectors", lambda vectors: vectors[:-1]),
        ("memory/idf", lambda idf: idf * np.nan),
        ("thresholds", lambda thresholds: None),
    ],
)
def test_an_altered_model_is_refused(model_file, tmp_path, place, change):
    state = read_state(model_file)
    holder, (*way, last) = state["state"]["system"], place.split("/")
    for step in way:
        holder = holder[step]
    holder[last] = change(holder[last])
    write_state(tmp_path / "altered", state)
    with pytest.raises(sp.StructpredError):
        sp.load(tmp_path / "altered")


def test_tree_regions_outline_objects(model_file):
    model = sp.load(model_file, "cpu", regions="tree")
    pixels = np.zeros((120, 160, 3), np.uint8)
    pixels[20:70, 90:150] = COLORS["red"]
    red = next(word for word in model.predict([pixels])[0].words if word.word == "red")
    corners = np.concatenate(red.region.outline)
    np.testing.assert_allclose([*corners.min(0), *corners.max(0)], red.region.box, atol=2)
    np.testing.assert_allclose(red.region.box, (90, 20, 150, 70), atol=4)


def test_the_vision_plugin_supplies_the_encoder(world, tmp_path):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("torch")
    config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text("{}")
    small = {**SMALL, "featurizer": {"encoder": str(tmp_path), "resolution": 56}}
    check_modality(Captioner.create(None, small, epochs=1, device="cpu"), [world / "test.json"])


def test_a_resumed_run_reaches_the_same_model(model_file, world, tmp_path):
    class Interrupting(sp.Job):
        def say(self, message):
            if message.startswith("recurrent: epoch"):
                raise KeyboardInterrupt

    def train(job):
        model = Captioner.create(None, SMALL, device="cpu")
        data = (model.read_examples([world / f"{split}.json"]) for split in ("train", "dev"))
        return model.fit(*data, job)

    with pytest.raises(KeyboardInterrupt):
        train(Interrupting(checkpoints=tmp_path))
    assert len(list(tmp_path.iterdir())) > 4
    train(sp.Job(checkpoints=tmp_path)).save(tmp_path / "resumed")
    assert (tmp_path / "resumed").read_bytes() == model_file.read_bytes()


def test_the_bundled_model_opens_and_fits_in_8_megabytes():
    assert sp.registry.get("model", "captions").stat().st_size <= 8_000_000
    dog, puppy, train = sp.load("captions", "cpu").embed_texts(["a dog", "two dogs", "a train"])
    assert dog @ puppy > dog @ train + 0.2
