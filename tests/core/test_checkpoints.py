import os
import subprocess
import sys
from pathlib import Path

import pytest

import structpred as sp
from structpred.training.checkpoints import checkpointing

TRAIN = ["train", "runs", "data.txt", "--set", "epochs=20", "--device", "cpu", "-o"]


@pytest.fixture
def interrupted(toy, run, monkeypatch):
    """Runs a command until its model is about to be saved, when Ctrl-C is pressed."""

    def press(self, path):
        raise KeyboardInterrupt

    def interrupted(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(sp.Modality, "save", press)
            assert run(*arguments).status != 0

    return interrupted


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT"])
def test_the_same_command_reaches_the_model_of_an_unbroken_run(toy, run, signal):
    train = [*TRAIN[:-1], "--dev", "data.txt", "-o"]
    # The child stops itself in its tenth epoch, whatever the machine's speed.
    code = f"""
import os, signal
import structpred as sp
from structpred import cli
say = sp.Job.say
def say_or_stop(self, line):
    if "epoch 10/" in line:
        os.kill(os.getpid(), signal.{signal})
    say(self, line)
sp.Job.say = say_or_stop
cli.main()
"""
    stopped = subprocess.run([sys.executable, "-c", code, *train, "broken"], capture_output=True)
    assert stopped.returncode != 0
    assert b"Traceback" not in stopped.stderr
    assert not Path("broken").exists()
    assert "other data" in run(*train, "broken", "--resume", "--seed", 1).err
    assert "resuming after epoch" in run(*train, "broken").err
    run(*train, "whole")
    assert Path("broken").read_bytes() == Path("whole").read_bytes()
    assert not Path("broken.checkpoint").exists()


def test_fresh_starts_again(interrupted, run):
    interrupted(*TRAIN, "model")
    messages = run(*TRAIN, "model", "--fresh").err
    assert "epoch 1/20" in messages
    assert "resuming" not in messages


def test_a_finished_run_leaves_the_checkpoint_of_another(interrupted, run):
    interrupted(*TRAIN, "model")
    assert "resuming" not in run(*TRAIN, "model", "--seed", 1).err
    assert "resuming after epoch 20" in run(*TRAIN, "model", "--resume").err


def test_other_data_through_the_same_pipe_is_another_run(toy, monkeypatch, run):
    folders = []
    monkeypatch.setattr(sp.TreeModality, "fit", lambda self, _, dev, job: folders.append(job))
    monkeypatch.setattr(sp.TreeModality, "save", lambda self, path: None)
    for data in (b"1122\n", b"1222\n", b"1122\n"):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        run("train", "runs", f"/dev/fd/{reading}", "-o", "model")
        os.close(reading)
    first, second, third = (job.checkpoints for job in folders)
    assert first == third != second


def test_a_file_that_a_setting_names_belongs_to_the_run(tmp_path):
    jobs, vectors = [sp.Job(), sp.Job()], tmp_path / "vectors.txt"
    for job, content in zip(jobs, ["a 1", "a 2"], strict=True):
        vectors.write_text(content)
        with checkpointing(job, tmp_path / "model", [], [{"words": {"vectors": str(vectors)}}]):
            pass
    assert jobs[0].checkpoints != jobs[1].checkpoints
