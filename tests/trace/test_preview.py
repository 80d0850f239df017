import json

import pytest

from toten.trace.preview import is_whole, preview, previews


def test_a_small_value_is_shown_whole():
    value = {"a": [1, 2.5, "three\nlines"]}
    assert (json.loads(preview(value, 200)), is_whole(value, 200)) == (value, True)


def test_long_text_keeps_both_ends_and_says_what_was_cut():
    shown = preview("start" + "x" * 10_000 + "end", 100)
    assert shown.startswith('"start')
    assert shown.endswith('end"')
    assert "9,908 characters omitted" in shown


def test_one_long_field_does_not_hide_the_others():
    assert '"total": 7' in preview({"body": "x" * 10_000, "total": 7}, 300)


@pytest.mark.parametrize(
    "value",
    [
        list(range(100_000)),
        [{"text": "x" * 5000}] * 5000,
        {"k" * 5000 + str(n): n for n in range(100)},
        [[[]] * 999] * 999,
    ],
    ids=["numbers", "records", "keys", "lists"],
)
def test_a_preview_keeps_to_its_room(value):
    shown = preview(value, 1000)
    assert (len(shown) < 1400, "omitted" in shown, is_whole(value, 1000)) == (True, True, False)


def test_what_small_values_leave_goes_to_large_ones():
    *small, large = previews([1, 2, 3, "x" * 10_000], 1000)
    assert (small, 900 < len(large) < 1100) == (["1", "2", "3"], True)
