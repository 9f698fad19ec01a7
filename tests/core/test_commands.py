import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import structpred as sp
from structpred import registry

COMMAND = [sys.executable, "-m", "structpred"]


def test_train_evaluate_info_and_crossval(toy, run):
    Path("settings.toml").write_bytes(b"\xef\xbb\xbfwidth = 6\r\n\r\n[trainer]\r\nepochs = 50\r\n")
    options = "--config", "settings.toml", "--set", "learning_rate=0.03"
    trained = run("train", "runs", "data.txt", "--dev", "data.txt", "-o", "new/model", *options)
    assert "epoch 50/50" in trained.err
    best = max(map(float, re.findall(r"dev purity (\S+)", trained.err)))
    assert (trained.out, os.listdir("new")) == ("", ["model"])  # noqa: PTH208
    assert json.loads(run("evaluate", "new/model", "data.txt", "--json").out)[
        "purity"
    ] == pytest.approx(best, abs=1e-4)
    assert json.loads(run("info", "new/model", "--json").out)["settings"]["width"] == 6
    figures = json.loads(run("crossval", "runs", "data.txt", "--folds", 2, "--json").out)
    assert figures["purity"] == pytest.approx(sum(f["purity"] for f in figures["folds"]) / 2)


def test_an_undefined_figure_is_said_to_be_so(model, run):
    Path("single.txt").write_text("123\n321")
    assert run("evaluate", model, "single.txt").out == "purity  undefined\n"
    assert json.loads(run("evaluate", model, "single.txt", "--json").out) == {"purity": None}


def test_info_gives_the_threshold_in_use(model, run):
    assert (
        json.loads(run("info", model, "--json").out)["threshold"] == sp.load(model).model.threshold_
    )


def test_init_fine_tunes(model, run):
    run("train", "runs", "data.txt", "-o", "tuned", "--init", model, "--set", "learning_rate=1e-7")
    before, after = (sp.load(name).predict(["1122"])[0].vectors for name in (model, "tuned"))
    assert after == pytest.approx(before, abs=1e-3)
    refused = run("train", "runs", "data.txt", "-o", "wide", "--init", model, "--set", "width=9")
    assert "width cannot change after training" in refused.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train runs data.txt -o m --set widht=3", "did you mean 'width'"),
        ("train runs data.txt -o m --set width", "key=value"),
        ("train runs data.txt -o m --set loss.kappa=2", "also choose it"),
        ("train runs data.txt -o m --config data.txt", "not TOML"),
        ("train runs data.txt -o m --preset slow", "choose from: fast"),
        ("train rnus data.txt -o m", "did you mean 'runs'"),
        ("train runs absent -o m", "absent does not exist"),
        ("train runs data.txt -o data.txt", "would overwrite an input"),
        ("train runs data.txt -o data.txt/m", "cannot write"),
        ("train runs data.txt -o m --set learning_rate=1e30", "diverged"),
        ("predict absent --text 1", "neither a file nor a bundled model"),
        ("predict data.txt --text 1", "not a model"),
        ("predict model data.txt -o model", "would overwrite an input"),
        ("predict model data.txt --format lsit", "did you mean 'list'"),
        ("predict model data.txt --format file", "name a folder"),
        ("predict model model", "not UTF-8"),
        ("crossval runs data.txt --folds 50", "too few"),
        ("score runs data.txt data.txt", "cannot score"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(model, run, arguments, message):
    before = {name: Path(name).read_bytes() for name in ("data.txt", "model")}
    result = run(*arguments.split())
    assert result.status == 1
    assert message in result.err.splitlines()[-1]
    assert {
        path.name: path.read_bytes() for path in filter(Path.is_file, Path().iterdir())
    } == before


def test_cuda_without_a_gpu_says_what_to_install(model, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    sp.get_backend.cache_clear()
    assert "[cuda12]" in run("predict", model, "--text", "1", "--device", "cuda").err


def test_a_bad_item_keeps_its_place_and_the_rest_is_done(model, run):
    Path("in.txt").write_text("1\n22\noops\n1\n1\n1\n")
    result = run("predict", model, "in.txt", "--format", "list", "-o", "out.json")
    assert result.status == 1
    assert "in.txt:3: 'oops' is not digits" in result.err
    found = json.loads(Path("out.json").read_text())
    assert [line and len(line) for line in found] == [1, 2, None, 1, 1, 1]


def test_outputs_overwrite_neither_inputs_nor_each_other(model, run):
    for name, line in (("a/x.in", "1"), ("b/X.in", "11"), ("out/x.txt", "111")):
        Path(name).parent.mkdir()
        Path(name).write_text(line)
    assert run("predict", model, "a", "b", "out", "--format", "file", "-o", "out").status == 0
    lengths = {path.name: len(path.read_text().strip()) for path in Path("out").iterdir()}
    assert lengths == {"x.txt": 3, "x-2.txt": 1, "X-3.txt": 2, "x-4.txt": 3}


def test_a_full_disk_leaves_the_old_file(model, run, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    Path("out").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    assert "out: No space left" in run("predict", model, "data.txt", "-o", "out").err
    assert Path("out").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["data.txt", "model", "out"]


def test_a_pipe_is_answered_line_by_line_and_closes_quietly(model):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", model], bufsize=0, **pipes) as process:
        for line in (b"1\n", b"1122\n"):
            process.stdin.write(line)
            assert len(process.stdout.readline()) == len(line)
        process.stdout.close()
        process.stdin.write(b"1\n")
        assert process.stderr.read() == b""


def test_streaming_reads_only_a_little_ahead(model):
    lines = iter(["12"] * 1000)
    next(sp.load(model, "cpu").stream(lines))
    assert len(list(lines)) > 980


def test_on_a_gpu_the_batches_follow_its_free_memory(model, cuda):
    def batch_sizes(item_bytes):
        sizes, opened = [], sp.load(model, cuda)
        opened.item_bytes, opened.predict = (
            item_bytes,
            lambda items: sizes.append(len(items)) or items,
        )
        list(opened.stream(["12"] * 20))
        return sizes

    assert (batch_sizes(1), batch_sizes(1 << 50)) == ([20], [1] * 20)


def test_help_imports_nothing_heavy():
    code = "import sys; from structpred.cli import run; run(['--help']); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "crossval" in output
    assert not {"numpy", "numba", "pydantic"} & set(output)


def test_the_number_of_threads_changes_no_weight(toy):
    for threads in ("1", "3"):
        arguments = (
            f"train runs data.txt -o {threads} --set shard_leaves=20 --set shards_per_step=3"
        )
        environment = os.environ | {"STRUCTPRED_THREADS": threads}
        subprocess.run(
            [*COMMAND, *arguments.split(), "--device", "cpu"], env=environment, check=True
        )
    assert Path("1").read_bytes() == Path("3").read_bytes()


def test_the_outputs_suffix_chooses_among_formats_of_files(model, run, monkeypatch):
    monkeypatch.setattr(registry.get("modality", "runs"), "default_format", "file")
    assert run("predict", model, "--text", "1", "-o", "out.list").status == 0
    assert json.loads(Path("out.list").read_text()) == ["0"]


def test_a_model_that_splits_its_items_gets_its_parts_in_order(model, monkeypatch):
    def predict(self, items):
        return ["".join(self.job.map(str.__add__, "-", item, "parts")) for item in items]

    runs = registry.get("modality", "runs")
    monkeypatch.setattr(runs, "splits_items", True)
    monkeypatch.setattr(runs, "predict", predict)
    assert list(sp.load(model).stream(["123456789"])) == ["-1-2-3-4-5-6-7-8-9"]


def test_a_file_that_ends_too_soon_is_not_taken_for_ctrl_d(model, run, monkeypatch):
    monkeypatch.setattr(registry.get("modality", "runs"), "predict", lambda *_: pickle.loads(b""))
    assert "a file is cut short" in run("predict", model, "--text", "1").err


def test_a_missing_extra_is_one_line_however_many_the_inputs(run, monkeypatch, tmp_path):
    monkeypatch.setattr("structpred.encoders.find_spec", lambda name: None)
    for name in ("a.png", "b.png", "c.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    result = run("predict", "captions", tmp_path)
    assert (result.status, result.out) == (1, "")
    assert result.err.count("error:") == result.err.count("[pretrained]") == 1
