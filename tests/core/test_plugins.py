import json
import shutil
from pathlib import Path

import structpred as sp
from structpred import registry
from structpred.testing import check_decoder, check_loss, check_modality

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_an_outside_decoder_and_loss_train_by_name(toy, run):
    chosen = "--set", "decoder=cautious", "--set", "loss=small", "--set", "strength=3"
    assert run("train", "runs", "data.txt", "-o", "model", *chosen).status == 0
    settings = sp.load("model").settings
    assert (settings.decoder.caution, settings.loss.strength) == (2, 3)
    check_decoder(settings.decoder)
    check_loss(settings.loss)


def test_a_plugin_adds_a_command(toy, run):
    assert run("greet", "you").out == "hello you\n"


def test_a_broken_plugin_is_reported_and_breaks_nothing_else(model, install, run):
    install("broken-plugin", "broken_plugin", code="import a_missing_module")
    assert "failed to load: ModuleNotFoundError" in run("plugins").out
    assert run("predict", model, "--text", "1").out == "0\n"


def test_a_plugin_that_exits_on_import_stops_no_command(model, install, run):
    install("leaving-plugin", "leaving_plugin", code="raise SystemExit('no licence')")
    assert "failed to load: SystemExit: no licence" in run("plugins").out
    assert run("predict", model, "--text", "1").out == "0\n"


def test_two_plugins_cannot_claim_one_name(model, install, run):
    code = "from toy_plugin import structpred_modalities"
    install("rival-plugin", "rival_plugin", code=code)
    error = run("predict", model, "--text", "1").err
    assert all(part in error for part in ("rival-plugin", "toy-plugin", "both offer"))


def test_a_model_names_the_package_that_it_lacks(model, toy, run):
    shutil.rmtree(toy)
    registry.plugins.cache_clear()
    assert "install the package 'toy-plugin'" in run("predict", model, "--text", "1").err


def test_the_molecules_example(install, run, tmp_path):
    install("structpred-molecules", "structpred_molecules", EXAMPLES / "structpred-molecules")
    data, model = tmp_path / "data", tmp_path / "model"
    data.mkdir()
    for number, elements in enumerate(["CCOO", "CCCNN", "OOCCC", "NNOO"]):
        atoms = [{"id": i, "element": e, "cg": elements.index(e)} for i, e in enumerate(elements)]
        bonds = [{"source": i, "target": i + 1, "bondtype": 1.0} for i in range(len(atoms) - 1)]
        molecule = {"smiles": elements, "nodes": atoms, "edges": bonds}
        (data / f"{number}.json").write_text(json.dumps(molecule))
    run("train", "molecules", data, "-o", model, "--set", "epochs=200")
    assert run("predict", model, data / "1.json").out == "[0, 0, 0, 1, 1]\n"
    assert json.loads(run("evaluate", model, data, "--json").out) == {"ami": 1.0}
    assert run("crossval", "molecules", data, "--folds", 2).out.startswith("ami")
    check_modality(registry.get("modality", "molecules").create(epochs=1), [data])
