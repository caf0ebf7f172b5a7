import numpy as np
import pytest
from wine import UNDER_WINE

from duplex_sdk.errors import ConfigError
from duplex_sdk.results.roster import Roster, first_roster
from duplex_sdk.spec.simplex import Simplex

CAST = Simplex(2, dials=("no",)), np.eye(2, 4)
NEW = "New: {blend: {lead: 1}, difficulty: 0.5}"
# Each is a file, with whatever saving adds to it between « and ».
FILES = [
    "# above\n%YAML 1.2\n--- # beside\ncharacters:\n  Ann: lead\n  Bob: character-1  # mine«\n  @»\n\n# below\n...\n",
    "characters:\r\n      'Ann' :   lead\r\n\r\n      \"Bob\": character-1«\r\n      @»\r\n",
    "\ufeffcharacters:\n Ann: lead # 速😀\n Bob: character-1«\n @»",
    "characters:\n  Ann: lead\n  Bob: {blend: {  # why\n    character-1: 1.00\n  }} # so«\n  @»\n",
    "characters:\n  Ann: lead\n  Bob:\n    blend:\n      character-1: 1\n    # difficulty: 0.5«\n  @»\n  # Cy: lead\n",
    "characters:\n  Ann: &same lead\n  Bob: *same«\n  @»\n",
    "characters:\n  ? Ann\n  : lead\n  Bob: >-\n    character-1«\n  @»\n\n",
    "characters: {Ann: lead, Bob: character-1«, @»}",
    "characters: { Ann: lead, Bob: character-1,« @» } # all\n",
    "characters: {\n  Ann: lead, # first\n  Bob: character-1«,» # second«\n  @»\n}\n",
    "characters: {\r\n  Ann: lead,\r\n  Bob: character-1,«\r\n  @»\r\n}\r\n",
    '{"characters": {"Ann": "lead", "Bob": {"blend": {"character-1": 1}}«, @»}}',
]


def before_saving(file):
    return "".join(part.rpartition("»")[2] for part in file.split("«"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "characters.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("file", FILES)
def test_saving_only_adds_to_what_was_typed(file, encoding, path):
    if encoding == "utf-16":
        file = file.removeprefix("\ufeff")
    path.write_bytes(before_saving(file).encode(encoding))
    Roster(path, *CAST).save("New", {"Ann": 1}, {}, 0.5)
    assert path.read_bytes().decode(encoding) == file.replace("«", "").replace("»", "").replace("@", NEW)


@pytest.mark.parametrize("file", FILES)
def test_swapping_names_changes_nothing_else(file, path):
    text = before_saving(file)
    path.write_bytes(text.encode())
    Roster(path, *CAST).rename({"Ann": "Bob", "Bob": "Ann"})
    assert path.read_bytes().decode() == text.replace("Ann", "@").replace("Bob", "Ann").replace("@", "Bob")


@pytest.mark.parametrize(
    "name", ["no", "Null", "1.5", "2020-01-01", "a: b # c", 'it\'s "x" \\', "<<", "*a", "速", "😀"]
)
def test_any_name_stays_text(name, path):
    path.write_bytes(first_roster([name, "Bob"]))
    Roster(path, *CAST).rename({name: "Ann"})
    Roster(path, *CAST).save(name, {"Bob": 1}, {"no": 1e-7}, 1)
    assert list(Roster(path, *CAST).vectors) == ["Ann", "Bob", name]
    path.write_text("characters: {'Ann': lead}")
    Roster(path, *CAST).rename({"Ann": name})
    assert Roster(path, *CAST).names == {"lead": name}


@pytest.mark.skipif(UNDER_WINE, reason="Wine says that it has made a link, but makes none")
def test_a_linked_file_stays_linked(path, tmp_path):
    shared = tmp_path / "shared.yaml"
    shared.write_bytes(first_roster(["Ann", "Bob"]))
    try:
        path.symlink_to(shared)
    except OSError:
        pytest.skip("This account may not make links.")
    Roster(path, *CAST).save("New", {"Ann": 1}, {}, 0.5)
    Roster(path, *CAST).rename({"Bob": "Cy"})
    assert path.is_symlink()
    assert list(Roster(shared, *CAST).vectors) == ["Ann", "Cy", "New"]


def test_a_vector_is_saved_in_round_numbers_beside_later_edits(path):
    roster = Roster(path, *CAST, ["Ann", "Bob"])
    path.write_text("characters: {Cy: lead}")
    roster.save_personality("New", np.float32([0.2, 0.8, -0.1, 0.3]))
    recipe = '{blend: {lead: 0.2, character-1: 0.8}, dials: {"no": -0.1}, difficulty: 0.7}'
    assert path.read_text() == f"characters: {{Cy: lead, New: {recipe}}}"


@pytest.mark.parametrize(
    ("text", "names", "message"),
    [
        ("characters: {Ann: lead, Bob: character-1}", {"Ann": "Bob"}, "already is a character 'Bob'"),
        ("characters: {Ann: lead}", {"Cy": "Bob"}, "no character 'Cy'"),
        ("characters: {Ann: lead}", {"Ann": "character-1"}, "meaning of its own"),
        ("characters: {&own lead: *own}", {"lead": "Ann"}, "by hand: lead to Ann"),
    ],
)
def test_a_renaming_that_cannot_work_leaves_the_file(text, names, message, path):
    path.write_text(text)
    with pytest.raises(ConfigError, match=message):
        Roster(path, *CAST).rename(names)
    assert path.read_text() == text
