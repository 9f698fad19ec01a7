"""Which settings a saved model lets change, and which parts it needs."""

import shutil
from collections.abc import Callable

import pytest

import structpred as sp
from structpred import registry

GRAPH = sp.Graph([0.0, 1, 5], [[0, 1], [1, 2]])
CORRECT = sp.CorrectTrees.from_groups([0, 0, 1])


@pytest.mark.parametrize("change", ["layers=1", "activation=sigmoid", "carry=0.1", "clip=1"])
def test_a_setting_that_the_weights_depend_on_is_refused(model, run, change):
    result = run("predict", model, "--text", "1122", "--set", change)
    assert (result.status, result.out) == (1, "")
    assert f"{change.partition('=')[0]} cannot change after training" in result.err


def test_a_changeable_setting_and_an_unchanged_one_are_taken(model, run):
    settings = "--set", "threshold=0", "--set", "width=8"
    assert run("predict", model, "--text", "1122", *settings).out == "0000\n"


def test_an_outsiders_setting_is_fixed_unless_it_is_marked():
    class Part(sp.Settings):
        scale: float = 1
        verbose: sp.Changeable[bool] = False

    class Whole(sp.Settings):
        part: Part = Part()
        spare: sp.Changeable[Part] = Part()

    changed = Whole().updated({"part.scale": 2, "part.verbose": True, "spare.scale": 2})
    assert changed.fixed_differences(Whole()) == ["part.scale"]


def test_a_model_saves_and_opens_without_its_own_trainer_and_loss(tmp_path):
    class Watched(sp.Adam):
        watcher: Callable = print

    class Margin(sp.StructuredMargin):
        pass

    model = sp.Model(trainer=Watched(epochs=2), loss=Margin(), device="cpu").fit([GRAPH], [CORRECT])
    model.save(tmp_path / "model")
    before, after = (m.predict([GRAPH])[0] for m in (model, sp.load(tmp_path / "model", "cpu")))
    assert (after.scores.tolist(), after.calibrated) == (before.scores.tolist(), False)


def test_a_model_opens_where_the_package_of_its_loss_is_gone(install, tmp_path):
    code = """
import structpred as sp
class Mine(sp.MergeLoss): ...
@sp.hookimpl
def structpred_losses(): return {"mine": Mine}
"""
    installed = install("my-loss", "my_loss", code=code)
    model = sp.Model(loss="mine", epochs=2, device="cpu").fit([GRAPH], [CORRECT])
    model.save(tmp_path / "model")
    shutil.rmtree(installed)
    registry.plugins.cache_clear()
    reopened = sp.load(tmp_path / "model", "cpu")
    assert reopened.predict([GRAPH]).scores.tolist() == model.predict([GRAPH]).scores.tolist()


def test_an_unregistered_decoder_cannot_be_saved(tmp_path):
    class Mine(sp.Greedy):
        pass

    model = sp.Model(decoder=Mine(), epochs=1, device="cpu").fit([GRAPH], [CORRECT])
    with pytest.raises(sp.StructpredError, match="no plugin registers it"):
        model.save(tmp_path / "model")
