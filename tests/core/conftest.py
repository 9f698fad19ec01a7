import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from structpred import cli, registry


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Installs a plugin as pip would, for this process and its children."""

    def install(package, module, folder=None, code=None):
        site = tmp_path_factory.mktemp("site")
        metadata = site / f"{package.replace('-', '_')}-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[structpred]\n{module} = {module}\n")
        if code:
            (site / f"{module}.py").write_text(code)
        for path in filter(None, (site, folder)):
            monkeypatch.syspath_prepend(path)
            monkeypatch.setenv("PYTHONPATH", str(path), prepend=os.pathsep)
        registry.plugins.cache_clear()
        return metadata

    yield install
    registry.plugins.cache_clear()


@pytest.fixture
def run(capfd):
    """Runs a command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        status = cli.run(list(map(str, arguments)))
        sys.stdout.flush()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def toy(install, tmp_path, monkeypatch):
    """The toy plugin, in a working folder that holds data.txt."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    lines = [
        "".join(random.choice([*"123"], 4).repeat(random.integers(1, 4, 4))) for _ in range(40)
    ]
    Path("data.txt").write_text("\n".join(lines))
    return install("toy-plugin", "toy_plugin", Path(__file__).with_name("outside"))


@pytest.fixture
def model(toy, run):
    assert run("train", "runs", "data.txt", "-o", "model").status == 0
    return "model"
