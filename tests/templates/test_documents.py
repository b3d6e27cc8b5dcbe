import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from squall.documents import MAX_BYTES, parse_document, plain, read_document
from squall.errors import BadInput

BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


def test_short_tags_become_their_long_form():
    text = "a: !Ref X\nb: !GetAtt X.Outputs.Y\nc: !If [C, !Sub '${x}', 1]"
    assert parse_document(text, "t.yaml") == {
        "a": {"Ref": "X"},
        "b": {"Fn::GetAtt": ["X", "Outputs.Y"]},
        "c": {"Fn::If": ["C", {"Fn::Sub": "${x}"}, 1]},
    }


def test_only_plain_numbers_and_words_are_typed():
    text = "200: [2012-10-17, 012345678901, 12:30, NO, '5', 5, 1.5, true, ~, !!str 7]"
    texts = ["2012-10-17", "012345678901", "12:30", "NO", "5"]
    assert parse_document(text, "t.yaml") == {"200": [*texts, 5, 1.5, True, None, "7"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("text", ["# é\na:\n  - 1\n  - é\n", '{\n\t"a": [\n\t\t1,\n\t\t"é"]}'])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, newline, encoding):
    path = tmp_path / "t"
    path.write_text(text, encoding=encoding, newline=newline)
    document = pickle.loads(pickle.dumps(read_document(path)))
    assert document == {"a": [1, "é"]}
    assert (document.location_of("a").line, document["a"].location_of(1).line) == (2, 4)


def test_an_argument_that_is_not_utf_8_is_refused():
    with pytest.raises(BadInput, match="not UTF-8"):
        parse_document("caf\udce9", "--set")


def test_merged_keys_keep_their_lines_and_give_way():
    merged = parse_document("a: &a\n  x: 1\n  y: 1\nb:\n  <<: *a\n  y: 2", "t.yaml")["b"]
    assert merged == {"x": 1, "y": 2}
    assert (merged.location_of("x").line, merged.location_of("y").line) == (2, 6)


@settings(max_examples=60)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_json_agrees_with_the_standard_library(value):
    assert plain(parse_document(json.dumps([value], indent=1), "t.json")) == [value]


@pytest.mark.parametrize(
    ("name", "content", "cause", "line"),
    [
        ("t.yaml", b"a: 1\nb:\n\t- 2", "not valid YAML", 3),
        ("t.yaml", b"a: 1\nb: \x00", "not valid YAML", 2),
        ("t.yaml", b"a: 1\nb: 2\na: 3", "already set on line 1", 3),
        ("t.yaml", b"a: 1\n---\nb: 2", "more than one", 3),
        ("t.yaml", b"a: &a [*a]", "no finished anchor", 1),
        ("t.yaml", b"a: {{id}}", "key must be text", 1),
        ("t.yaml", b"a: 1\nb: caf\xe9", "not UTF-8", 2),
        ("t.yaml", BOMB.encode(), "500,000 values", 7),
        ("t.yaml", DEEP_ALIASES.encode(), "100 levels", 100),
        ("t.yaml", b"a: " + b"[" * 100_000, "100 levels", 1),
        ("t.yaml", b" " * (MAX_BYTES + 1), "8,000,000 bytes", 0),
        ("t.json", b"[" * 200 + b"]" * 200, "100 levels", 1),
        ("t.json", b'{"a": 1\n"b": 2}', "not valid JSON", 2),
        ("t.json", b'{"a": 1,\n"a": 2}', "already set", 2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_cause_and_line(tmp_path, name, content, cause, line):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInput, match=cause) as caught:
        read_document(tmp_path / name)
    assert caught.value.location.line == line
    assert caught.value.remedy
