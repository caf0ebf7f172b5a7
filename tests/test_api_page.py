"""docs/api.md says what the docstrings say, and they leave nothing out."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import duplex_sdk
from duplex_sdk.export.targets import TARGETS

make_api = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "docs" / "make_api.py")))


@pytest.fixture(scope="module")
def package():
    return make_api.load()


def test_the_page_is_up_to_date(package):
    assert make_api.PAGE.read_text("utf-8") == make_api.page(package), "Run python docs/make_api.py."


def test_every_public_name_is_on_the_page():
    text = make_api.PAGE.read_text("utf-8")
    assert [name for name in duplex_sdk.__all__ if f"### {name}\n" not in text] == []
    assert [target for target in TARGETS if f"`{target}`" not in text] == []


def test_every_public_call_describes_its_arguments_and_its_result(package):
    for call in make_api.public_calls(package):
        assert call.docstring, call.path
        described = [entry.name.lstrip("*") for entry in make_api.section(call, "parameters") if entry.description]
        assert described == [argument.name for argument in make_api.arguments(call)], call.path
        assert bool(make_api.section(call, "returns")) == (str(call.returns) != "None"), call.path
        # Text before a colon would be taken for the result's type, and left off the page.
        assert all(entry.annotation == call.returns for entry in make_api.section(call, "returns")), call.path
