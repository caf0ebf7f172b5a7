from pathlib import Path

import pytest
from conftest import load_config

from duplex_sdk import ConfigError
from duplex_sdk.config import to_yaml

HEAD = "env:\n  id: CartPole-v1\n"


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides, encoding="utf-8"):
        (tmp_path / "cast.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "cast.yaml", overrides)

    return load


def test_only_the_environment_is_required(load):
    config = load(HEAD)
    assert (config.budget.minutes, config.budget.steps, config.cast.quality_floor) == (None, None, 0.8)


def test_steps_alone_set_no_time_limit_and_with_minutes_the_nearer_ends_it(load):
    assert load(HEAD + "budget: {steps: 100}").budget.spent(50, 1e9) == 0.5
    both = load(HEAD + "budget: {steps: 100, minutes: 1}").budget
    assert (both.spent(50, 45), both.spent(90, 45)) == (0.75, 0.9)


@pytest.mark.parametrize("steps", ["1e6", "1_000_000", "1000000"])
def test_numbers_as_people_write_them(load, steps):
    config = load(HEAD + f"budget: {{steps: {steps}}}\nalgorithm: {{learning_rate: 3e-4}}")
    assert (config.budget.steps, config.algorithm.learning_rate) == (10**6, 0.0003)
    assert load(HEAD, f"budget.steps={steps}", "algorithm.learning_rate=3e-4") == config


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("steps", "1.5", "integer"),
        ("steps", "true", "number"),
        ("minutes", ".nan", "finite"),
        ("minutes", "0", "greater than 0"),
        ("stpes", "5", "Did you mean steps"),
    ],
)
def test_bad_values_are_refused_by_key_and_line(load, key, value, message):
    with pytest.raises(ConfigError, match=rf"cast\.yaml, line 5: budget\.{key}: .*{message}"):
        load(HEAD + f"\nbudget:\n  {key}: {value}\n")
    with pytest.raises(ConfigError, match=rf"--set budget\.{key}={value}: .*{message}"):
        load(HEAD, f"budget.{key}={value}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"env\.id: Field required"),
        ("- a", "keys and values"),
        (HEAD + "seed: 1\nseed: 2", "line 4.*duplicate key"),
        (HEAD + "cast:\n\tsize: 2", "line 4.*indent with spaces"),
        (HEAD + "cast:\n  size:2", "line 3.*space after the colon"),
        (HEAD + "cast: {size: 1000}", "64"),
        (HEAD + "traits: {x: {observation: 0, info: x}}", "exactly one"),
        (HEAD + "seed: !!python/object/apply:os.getpid []", "line 3"),
        ("env: CartPole-v1", "under the key id"),
        (HEAD + "traits:\n  speed:", "line 4.*where to read it"),
        (r'env: {id: "C:\Users\me\game.py:make"}', "single quotes"),
        (HEAD + "seed: !!bool maybe", "maybe"),
        ("a: " + "[" * 5000, "cast.yaml"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_files_name_the_cause(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_empty_sections_take_their_defaults(load):
    assert load(HEAD + "  kwargs:\ntraits:\ncast:\nbudget:\n") == load(HEAD)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_stay_as_typed_however_the_file_is_saved(load, encoding):
    text = HEAD + "traits:\n  no: {observation: 0}\n  速さ: {info: on}\n  7: {observation: 1}\n"
    config = load(text.replace("\n", "\r\n"), encoding=encoding)
    assert list(config.traits) == ["no", "速さ", "7"]
    assert config.traits["速さ"].info == "on"
    assert load(to_yaml(config)) == config


def test_files_are_found_beside_the_config(load, tmp_path):
    assert load("env: {id: my game/game.py:make}").env.id == f"{tmp_path / 'my game' / 'game.py'}:make"


@pytest.mark.parametrize("algorithm", ["duplex", "adap"])
def test_the_manual_lists_every_setting_and_its_default(load, algorithm):
    manual = (Path(__file__).parents[1] / "docs/config.md").read_text("utf-8")
    config = load(f"{HEAD}\nalgorithm: {{name: {algorithm}}}").model_dump()
    for name, section in config.items():
        defaults = {f"{name}.{key}": x for key, x in section.items()} if isinstance(section, dict) else {name: section}
        for key, default in defaults.items():
            shown = f"{default:g}" if isinstance(default, float) else str(default).lower()
            assert f"| `{key}` | {shown if isinstance(default, int | float) else ''}" in manual


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cast:\xa0{size: 2}", "no-break space"),
        ("---\n", "second document"),
        ("```\n", "Remove the ``` lines"),
        ("traits: {1: {info: a}, '1': {info: b}}", "quotes"),
    ],
)
def test_what_looks_right_but_is_not_is_named(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(HEAD + text)


@pytest.mark.parametrize(("word", "meant"), [("no", "false"), ("Off", "false"), ("YES", "true"), ("None", "null")])
def test_a_word_that_the_game_would_take_for_true_is_refused(load, word, meant):
    with pytest.raises(ConfigError, match=rf"line 3: env\.kwargs\.rules\.0\.fog: .*Write {meant}, or '{word}'"):
        load(HEAD + f"  kwargs: {{rules: [{{fog: {word}}}]}}")
    with pytest.raises(ConfigError, match=f"--set env.kwargs.fog={word}: .*Write {meant}"):
        load(HEAD, f"env.kwargs.fog={word}")
    config = load(HEAD + f"  kwargs: {{no: '{word}'}}\ncontexts: {{fog: {{choices: [no, yes]}}}}")
    assert (config.env.kwargs, config.contexts["fog"].choices) == ({"no": word}, ["no", "yes"])
    assert load(to_yaml(config)) == config


def test_a_config_of_format_1_keeps_its_words(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 1, "versions": {"duplex-sdk": "0.1.0"}}')
    (tmp_path / "config.yaml").write_text(HEAD + "  kwargs: {country: no}")
    config = load_config(tmp_path / "config.yaml")
    assert config.env.kwargs == {"country": "no"}
    assert "'no'" in to_yaml(config, tmp_path, tmp_path / "config.yaml")


@pytest.mark.parametrize("steps", ["200.000", "'200.000'"])
def test_a_point_that_may_mark_thousands_is_refused_in_a_count(load, steps):
    with pytest.raises(ConfigError, match=r"line 3: budget\.steps: 200\.000 may mean 200000 or 200"):
        load(HEAD + f"budget: {{steps: {steps}}}")
    with pytest.raises(ConfigError, match="may mean 200000"):
        load(HEAD, f"budget.steps={steps}")
    assert load(HEAD + "budget: {minutes: 2.000, steps: 200.0}").budget.spent(100, 0) == 0.5


@pytest.mark.parametrize("override", ["cast.size=", "cast= ", "env.kwargs.colour=#fff"])
def test_an_override_without_a_value_is_refused(load, override):
    with pytest.raises(ConfigError, match="no value"):
        load(HEAD, override)
    assert load(HEAD + "cast: {size: 6}", "cast.size=null").cast.size == 4
