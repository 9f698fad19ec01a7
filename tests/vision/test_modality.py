import io
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import structpred as sp
from structpred.cli import run
from structpred.testing import check_loss, check_modality
from structpred_vision.data.legend import Legend
from structpred_vision.images import Photo
from structpred_vision.modality import Vision
from structpred_vision.neighbors import nearest_regions
from structpred_vision.outputs.drawing import above_legend
from structpred_vision.outputs.formats import page
from structpred_vision.triples import TripleHinge

from .pictures import SMALL, scene


def command(*words):
    return run([str(word) for word in words])


def test_it_learns_pixels_trees_and_scene_types(model, test_folder):
    figures = model.evaluate(model.read_examples([test_folder]))
    assert list(figures) == [
        "pixel_accuracy",
        "class_accuracy",
        "mean_iou",
        "purity",
        "scene_accuracy",
    ]
    assert min(figures.values()) > 0.85


def test_it_trains_on_arrays():
    examples = [sp.Example(*scene(seed)) for seed in range(4)]
    model = Vision.create("fast", SMALL, epochs=30, learning_rate=0.01).fit(examples)
    assert model.evaluate(examples)["pixel_accuracy"] > 0.9
    cropped = [sp.Example(examples[0].item, examples[0].reference[10:19])]
    for use in (model.evaluate, model.fit):
        with pytest.raises(sp.StructpredError, match="a mask is 48 x 9"):
            use(cropped)


def test_the_python_in_the_docs_runs(capsys):
    text = (Path(__file__).parents[2] / "docs/vision.md").read_text(encoding="utf-8")
    exec("".join(re.findall("```python\n(.*?)```", text, re.DOTALL)), {})
    assert capsys.readouterr().out.startswith("sky 26214")


def test_conformance(train_folder):
    check_modality(Vision.create("fast", SMALL, epochs=2, device="cpu"), [train_folder])
    check_loss(TripleHinge())


def test_triples_on_the_gpu(cuda):
    check_loss(TripleHinge(), cuda)


def test_the_paper_preset_learns_and_is_saved_whole(train_folder, test_folder, tmp_path):
    paper = Vision.create("paper", leaves=20, boosting_rounds=2, width=12, pretraining=15, epochs=3)
    paper.fit(paper.read_examples([train_folder])).save(tmp_path / "paper")
    examples, loaded = paper.read_examples([test_folder]), sp.load(tmp_path / "paper")
    assert loaded.evaluate(examples) == paper.evaluate(examples)
    assert loaded.evaluate(examples)["pixel_accuracy"] > 0.9
    assert loaded.settings.loss == sp.StructuredMargin(kappa=0.05)


def test_smoothing_gives_a_stray_leaf_its_regions_label(model):
    [parsed] = model.predict([scene(30)[0]])
    sky, ground = (parsed.tree.vectors[parsed.segments[y, 0]] for y in (0, -1))
    vectors, children = np.array([ground, sky, sky]), np.array([[0, 1]], np.int32)
    for score, label in [(0.99, 0), (0.01, 1)]:
        tree = sp.Tree(
            children, np.float32([score]), vectors, calibrated=True, input=parsed.tree.input
        )
        assert model.interpret(None, tree).labels[0] == label


def test_written_masks_score_as_evaluate_does(model_file, test_folder, tmp_path, capsys):
    assert command("predict", model_file, test_folder, "--format", "mask", "-o", tmp_path) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"{n}.png" for n in range(20, 26)]
    assert command("score", "vision", test_folder, tmp_path, "--json") == 0
    assert command("evaluate", model_file, test_folder, "--json") == 0
    scored, evaluated = map(json.loads, capsys.readouterr().out.splitlines())
    assert len(scored) == 3
    assert scored.items() <= evaluated.items()


def test_json_holds_a_consistent_tree(model_file, folder, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper((folder / "images/1.png").open("rb")))
    assert command("predict", model_file, "--format", "json") == 0
    record = json.loads(capsys.readouterr().out)
    nodes, runs = record["nodes"], record["segments"]
    segments = np.repeat(runs["leaves"], runs["lengths"]).reshape(runs["height"], runs["width"])
    assert record["scene_type"] == "desert"
    assert {nodes[region]["label"] for region in record["regions"]} == {"sky", "ground", "box"}
    inside = []
    for node in nodes:
        children = [inside[child] for child in node["children"]]
        inside.append(np.logical_or(*children) if children else segments == node["id"])
        probabilities = node["probabilities"]
        assert list(probabilities) == ["sky", "ground", "box"]
        assert sum(probabilities.values()) == pytest.approx(1, abs=1e-3)
        assert probabilities[node["label"]] == max(probabilities.values())
        assert node["area"] == inside[-1].sum()
        assert tuple(node["box"]) == Image.fromarray(inside[-1]).getbbox()


def test_a_bad_image_spoils_only_itself(model_file, folder, tmp_path, capsys):
    (folder / "images/1.png").write_text("broken")
    assert command("predict", model_file, folder, "-o", tmp_path / "out") != 0
    assert "1.png: not a readable" in capsys.readouterr().err
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["0.png", "2.png"]
    with Image.open(tmp_path / "out/0.png") as overlay:
        legend = {color for _, color in overlay.crop((0, 36, *overlay.size)).getcolors(9999)}
    assert Legend(names={0: "sky"}).color(0) in legend


def test_names_stay_text_in_the_page(model, tmp_path):
    Image.fromarray(scene(0)[0]).save(path := tmp_path / "<i>$data.png")
    [parsed] = model.predict([path])
    parsed.legend = Legend(names={0: "</script><b>"})
    text = page(parsed)
    data = json.loads(re.search('application/json">(.*?)</script>', text)[1])
    assert "</script><b>" in dict(data["legend"])
    assert not re.search(f"<i>|<b>|https?:|{re.escape(str(tmp_path))}", text)


def test_a_very_deep_tree_can_be_written(model):
    [parsed] = model.predict([Photo(np.zeros((1, 5000)), np.arange(5000)[None])])
    comb = np.column_stack([np.r_[0, 5000:9998], np.arange(1, 5000)]).astype(np.int32)
    parsed.tree = sp.Tree(comb, parsed.tree.scores, parsed.tree.vectors, parsed.labels)
    assert '"box":[0,0,4999,1]' in page(parsed)


def test_nearest_regions_share_the_querys_class(model, model_file, test_folder, tmp_path):
    query, *others = model.predict([scene(seed)[0] for seed in range(30, 35)])
    rows = nearest_regions(query, others, 3)
    assert {query.labels[row[0].node] for row in rows} == {0, 1, 2}
    for row in rows:
        assert len({region.scene.labels[region.node] for region in row}) == 1
        assert [region.distance for region in row] == sorted(region.distance for region in row)
    asked, sheet = test_folder / "images/20.png", tmp_path / "sheet.png"
    assert command("neighbors", model_file, test_folder, "--query", asked, "-o", sheet) == 0
    assert np.asarray(Image.open(sheet)).std() > 20


def test_data_with_other_classes_is_refused_but_can_be_learned(model_file, train_folder, tmp_path):
    other = shutil.copytree(train_folder, tmp_path / "other")
    (other / "classes.txt").write_text("air\nsoil\ncrate")
    (other / "scenes.csv").unlink()
    model = sp.load(model_file, epochs=1)
    examples = model.read_examples([other])
    with pytest.raises(sp.StructpredError, match="'sky' in the model but 'air' in the data"):
        model.evaluate(examples)
    assert model.fit(examples).describe() == {
        "classes": {"0": "air", "1": "soil", "2": "crate"},
        "scene_types": [],
    }


def test_fine_tuning_matches_classes_by_name(model_file, folder):
    (folder / "classes.txt").write_text("Box\nsky")
    for seed in range(3):
        Image.fromarray(np.uint8([1, 255, 0])[scene(seed)[1]]).save(folder / f"labels/{seed}.png")
    model = sp.load(model_file, void=255, epochs=1)
    with pytest.warns(UserWarning, match="no scene types"):
        model.fit(examples := model.read_examples([folder]))
    assert model.describe()["classes"] == {"0": "Box", "1": "sky"}
    assert model.evaluate(examples)["mean_iou"] > 0.9


def test_fine_tuning_on_a_few_images_keeps_what_was_learned(model, model_file, test_folder):
    pixels, mask = scene(40)
    tuned = sp.load(model_file).fit([sp.Example(pixels, np.where(mask == 2, 1, mask))])
    before, after = (m.evaluate(m.read_examples([test_folder])) for m in (model, tuned))
    assert after["mean_iou"] > before["mean_iou"] - 0.05
    assert tuned.describe()["classes"] == model.describe()["classes"]


def test_one_image_hardly_moves_the_bundled_model_or_its_saved_rate(tmp_path):
    (pixels, mask), other = scene(0), [scene(1)[0]]
    model = sp.load("scenes", "cpu")
    rate, [before] = model.settings.trainer.learning_rate, model.predict(other)
    model.fit([sp.Example(pixels, mask)]).save(tmp_path / "tuned")
    tuned = sp.load(tmp_path / "tuned", "cpu")
    assert tuned.settings.trainer.learning_rate == rate
    [after] = tuned.predict(other)
    leaves = slice(before.tree.n_leaves)
    assert 0 < np.abs(after.tree.vectors - before.tree.vectors)[leaves].mean() < 0.03


def test_instances_separate_touching_objects_of_one_class(tmp_path):
    def boxes(seed):
        pixels, mask = scene(seed)
        objects = np.where((mask == 2) & (np.arange(36)[:, None] < 19), 3, mask).astype(np.uint8)
        pixels[objects == 3] //= 2
        return {"images": pixels, "labels": mask, "instances": objects}

    for seed in range(6):
        for name, array in boxes(seed).items():
            (tmp_path / name).mkdir(exist_ok=True)
            Image.fromarray(array).save(tmp_path / name / f"{seed}.png")
    model = Vision.create("fast", SMALL, epochs=40, learning_rate=0.01, instances=True)
    model.fit(model.read_examples([tmp_path])).save(tmp_path / "model")
    image, out = tmp_path / "images/0.png", tmp_path / "out.png"
    assert command("predict", tmp_path / "model", image, "--format=instances", "-o", out) == 0
    found, truth = np.asarray(Image.open(out)), boxes(0)["instances"]
    assert len({np.bincount(found[truth == k]).argmax() for k in range(4)}) == 4
    assert np.mean(sp.load(tmp_path / "model").predict([image])[0].mask()[truth == 3] == 2) > 0.9


def test_a_model_of_classes_points_to_segmentation_for_instances(model_file, folder, capsys):
    assert command("predict", model_file, folder, "--format=summary", "--set=instances=true") == 1
    assert capsys.readouterr().err.count("`segmentation`") == 1
    with pytest.warns(UserWarning, match="`segmentation`"):
        assert sp.load(model_file).predict([scene(0)[0]])[0].instances().max() >= 3


def test_a_folders_other_files_are_named(model_file, folder, capsys):
    (folder / "images/b.HEIC").write_bytes(b"\0")
    assert command("predict", model_file, folder, "--format=summary") == 0
    assert "b.HEIC" in capsys.readouterr().err


def test_a_legend_draws_any_script():
    def drawn(name):
        return above_legend(Image.new("RGB", (200, 100)), [(name, (9, 9, 9))]).tobytes()

    # Letters that a font lacks are all drawn as the same box.
    names = ["café", "cafè", "天空", "大地", "небо", "река"]
    assert len(set(map(drawn, names))) == len(names)
    assert drawn("cafe\u0301") == drawn("café")


def test_a_model_remembers_what_is_void(folder, tmp_path):
    model = Vision.create("fast", SMALL, epochs=1, void=0)
    model.fit(model.read_examples([folder])).save(tmp_path / "model")
    [example, *_] = sp.load(tmp_path / "model").read_examples([folder])
    assert set(example.reference.classes.values) == {-1, 1, 2}


def test_the_bundled_model_finds_the_sky_in_a_photo():
    from skimage import data

    [parsed] = sp.load("scenes", "cpu").predict([data.camera()])
    assert parsed.classes[parsed.mask()[30, 450]] == "sky"
    assert parsed.classes[parsed.mask()[250, 100]] == "foreground"
