"""Every example in a docstring runs, in an empty folder."""

import doctest
import importlib
from pathlib import Path

import pytest

import skysift

SOURCE = Path(skysift.__file__).parents[1]
MODULES = sorted(
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for path in SOURCE.glob("skysift/**/*.py")
    if ">>> " in path.read_text()
)


@pytest.mark.parametrize("module", MODULES)
def test_its_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(importlib.import_module(module)):
        (tmp_path / test.name).mkdir()
        monkeypatch.chdir(tmp_path / test.name)
        runner.run(test)
    assert runner.tries and not runner.failures
