"""Every example runs: those in the docs, in the docstrings and in examples/."""

import doctest
import importlib
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import igmc

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory, command):
    folder = tmp_path_factory.mktemp("demo") / "demo"
    command("demo", "--out", folder)
    return folder


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_the_blocks_of_a_page_run_in_order(page, demo, tmp_path):
    shutil.copytree(demo, tmp_path / "demo")
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    # Whichever `igmc` is on the path, the one under test must run.
    preamble = f'igmc() {{ {shlex.quote(sys.executable)} -m igmc "$@"; }}\n'
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            exec(compile("\n" * text.count("\n", 0, block.start(2)) + code, page, "exec"), names)
        else:
            shell = ["bash", "-euo", "pipefail", "-c", preamble + code]
            home = os.environ | {"HOME": str(tmp_path)}
            done = subprocess.run(shell, env=home, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("name", ["", *(f".{module}" for module in igmc._MODULES if module != "_report")])
def test_docstrings(name):
    results = doctest.testmod(
        importlib.import_module(f"igmc{name}"), extraglobs={"igmc": igmc, "np": np, "torch": torch}
    )
    assert results.attempted > 0 and results.failed == 0


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def test_choosing_a_variant():
    names = example("choose_a_variant")
    assert names["choice"] == "B" and Path("variants.svg").exists()


def test_intervals_on_a_regression():
    names = example("regression_intervals")
    assert {400, 401} <= set(names["prediction"].ranking("novelty")[:4])
    assert names["prediction"][:400].metrics(names["rent"])["coverage"] == pytest.approx(0.95, abs=0.045)


def test_a_service_answers_json_with_json():
    names = example("json_service")
    clear, doubtful, strange = json.loads(names["answer"](names["REQUEST"]))
    assert (clear["prediction"], clear["decision"], clear["why"]) == ("stays", "accept", "")
    assert doubtful["decision"] == "defer" and strange["why"].startswith("months = 2400")
    assert "plan" in json.loads(names["answer"]('[{"months": 3}]'))["error"]


def test_uncertainty_for_a_pytorch_classifier():
    names = example("pytorch_classifier")
    assert names["familiar"]["prediction"].tolist() == names["module"](names["test"][0]).argmax(1).tolist()
    assert np.median(names["unfamiliar"]["novelty"]) > 0.85
