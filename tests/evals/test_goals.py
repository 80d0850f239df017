import csv
import io
import json
import random
from datetime import datetime

import openpyxl
import pandas
import pytest
import yaml

from tests.support.batches import answering
from toten import UsageError
from toten.evals import Goal, evaluate, load_goals

GOALS = [
    Goal('Où est "Amara", enfin?', "Lisbon", id="a", context="Be brief.", tags=("geo", "easy"), fields={"note": "x"}),
    Goal("Who is Zelda?", None, id="b", fields={"note": "y"}),
    Goal("Say hello;\nthen stop", id="c", fields={"note": "z"}),
]
TABLE = [
    ["goal", "id", "context", "expected", "tags", "note"],
    [GOALS[0].goal, "a", "Be brief.", "Lisbon", "geo, easy", "x"],
    [GOALS[1].goal, "b", "", "null", "", "y"],
    [GOALS[2].goal, "c", "", "", "", "z"],
]
OBJECTS = [
    dict(zip(TABLE[0], TABLE[1], strict=True)) | {"tags": ["geo", "easy"]},
    {"goal": GOALS[1].goal, "id": "b", "expected": None, "note": "y"},
    {"goal": GOALS[2].goal, "id": "c", "note": "z"},
]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet() if number else book.active
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


TEXTS = {
    "csv": delimited(TABLE, quoting=csv.QUOTE_ALL),
    "tsv": delimited(TABLE, delimiter="\t"),
    "jsonl": "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in OBJECTS),
    "json": json.dumps({"name": "set", "goals": OBJECTS}, indent=1, ensure_ascii=False),
    "yaml": yaml.safe_dump(OBJECTS, allow_unicode=True),
}


@pytest.fixture
def load(tmp_path):
    def saved_as(suffix, content, *arguments, **options):
        path = tmp_path / f"goals.{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_goals(path, *arguments, **options)

    return saved_as


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_b04_every_format_gives_the_same_goals_with_any_mark_and_line_ending(load, suffix, encoding, ending):
    content = TEXTS[suffix].replace("\n", ending).encode(encoding)
    assert load(suffix, content, encoding=None if "8" in encoding else encoding) == GOALS


UNTIDY = [["Goal"], ["Exported, on Monday"], [], [f" {name.title()} " for name in TABLE[0]], TABLE[1], [""] * 6]
UNTIDY += [TABLE[2], [], [*TABLE[3], "", ""]]


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_title_blank_rows_and_the_headers_spelling_change_nothing(load, delimiter):
    assert load("csv", delimited(UNTIDY, delimiter=delimiter)) == GOALS


def test_a_workbook_gives_the_goals_of_the_sheet_that_has_them(load):
    assert load("xlsx", workbook([["Read me"]], UNTIDY)) == GOALS
    with pytest.raises(UsageError, match="choose one with --sheet"):
        load("xlsx", workbook(TABLE, TABLE))
    assert load("xlsx", workbook(TABLE[:2], TABLE), sheet="Sheet1") == GOALS


def test_a_workbooks_cells_read_as_they_show(load):
    rows = [["id", "goal", "expected"], [1.0, "When?", datetime(2024, 5, 1)], [2, "Sum?", 0.1 + 0.2], [3, "None?", 0]]
    assert [(g.id, g.expected) for g in load("xlsx", workbook(rows))] == [("1", "2024-05-01"), ("2", 0.3), ("3", 0)]


def test_yaml_values_stay_as_typed_and_a_blank_is_not_a_null(load):
    typed = ["no", "010", "1:30", "2024-05-01", "", "null", "12"]
    goals = load("yaml", "".join(f"- goal: q{n}\n  expected: {value}\n" for n, value in enumerate(typed)))
    assert [goal.expected for goal in goals] == [*typed[:4], Goal("").expected, None, 12]


def test_a_column_with_decimal_commas_is_read_that_way_throughout(load):
    goals = load("csv", "goal;expected\na;1,5\nb;14.899\nc;1,234\nd;Oslo, Norway\n")
    assert [goal.expected for goal in goals] == ["1.5", "14899", "1.234", "Oslo, Norway"]


@pytest.mark.parametrize("suffix", TEXTS)
def test_a_code_fence_around_the_file_changes_nothing(load, suffix):
    assert load(suffix, f"```{suffix}\n{TEXTS[suffix]}\n```\n") == GOALS


def test_any_iterable_serves():
    assert load_goals(iter(OBJECTS)) == load_goals(GOALS) == GOALS
    frame = pandas.DataFrame([{"goal": "a", "expected": 1}, {"goal": "b"}])
    assert [goal.expected for goal in load_goals(frame)] == [1, Goal("").expected]


def test_goals_without_ids_get_ones_that_survive_a_change_of_order(load):
    one, other = ({goal.id: goal.goal for goal in load("txt", text)} for text in ("a\n\n b \na\n", "b\na\na"))
    assert one == other
    assert sorted(one.values()) == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("suffix", "form"), [("jsonl", '{{"goal": "{}"}}\r\n'), ("txt", "{}\n"), ("csv", "goal\n{}\n")]
)
def test_b05_only_a_line_feed_ends_a_record(load, suffix, form):
    text = "a\u2028b\u2029c\x85d"
    assert [goal.goal for goal in load(suffix, form.format(text))] == [text]


def test_b06_a_blank_expected_answer_is_unscored(load):
    done = evaluate(answering("yes"), load("csv", "goal,expected\na,\nb,  \nc,no\n"))
    assert [row.passed for row in done] == [None, None, False]
    assert done.pass_rate == 0


@pytest.mark.parametrize("suffix", TEXTS)
def test_b06_a_named_column_that_is_missing_fails_before_any_model_call(tmp_path, suffix):
    (path := tmp_path / f"goals.{suffix}").write_text(TEXTS[suffix], encoding="utf-8")
    loop = answering("yes")
    with pytest.raises(UsageError, match=r'no column "answer"; it has: .*expected'):
        evaluate(loop, path, columns={"expected": "answer"})
    assert not loop.model.requests


def test_columns_can_be_mapped(load):
    [goal] = load("csv", "The Question,Answer\nWhy?,So\n", {"goal": "the question", "expected": "answer"})
    assert (goal.goal, goal.expected, goal.fields) == ("Why?", "So", {})


def test_a_templates_column_is_numbers_only_if_all_of_it_is(load):
    goals = load(
        "csv", "Unit Price,zip\n2.5,01234\n-3,75001\n", template=answering(1).template("{unit_price} at {zip}")
    )
    assert [goal.values for goal in goals] == [{"unit_price": 2.5, "zip": "01234"}, {"unit_price": -3, "zip": "75001"}]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("csv", "question,expected\na,b\n", 'line 1, has no column "goal"; it has: question, expected'),
        ("csv", "goal,expected\na,1\nAdd 1, 2,3\n", "line 3, has more cells than the header"),
        ("csv", 'goal,expected\n"a,1\nb,2\n', "line 2, has a quotation mark"),
        ("csv", "goal,expected\n,1\n", 'line 2, has a blank "goal"'),
        ("csv", "goal,Goal\na,b\n", 'two columns named "goal"'),
        ("csv", "id,goal\n1,a\n1,b\n", 'line 3, has the id "1", as does .* line 2'),
        ("csv", "goal\na\ncafé\n".encode("cp1252"), "line 3, is not UTF-8 text; .*--encoding"),
        ("csv", "goal\na\n".encode("utf-16"), "line 1, is not UTF-8 text; .*--encoding utf-16"),
        ("csv", "goal\na\n".encode("utf-16-le"), "line 1, holds a zero byte; .*--encoding utf-16"),
        ("csv", "goal\n", "has no goals"),
        ("csv", "goal,expected\na,1\nb,2\nTotal,3\n", "line 4, is a total"),
        ("csv", "goal,expected\na,1\nb,(15)\n", "line 3, .*write -15"),
        ("csv", "goal;expected\na;1,234\n", "line 2, .*write 1234 or 1.2340"),
        ("csv", "goal,expected\na,#DIV/0!\n", "line 2, .*#DIV/0!"),
        ("jsonl", '{"goal": "a"}\n\n{"goal": "b",}\n', "line 3, is not one JSON value: remove the comma"),
        ("jsonl", '{"goal": "\\ud800"}', "line 1, holds half of a surrogate pair"),
        ("jsonl", '{"goal": "a", "goal": "b"}', "given twice"),
        ("jsonl", '{"goal": 7}', "line 1, has '7' as its goal"),
        ("jsonl", '{"goal": "a", "context": ' + "[" * 200 + "]" * 200 + "}", "nested more than 100 deep"),
        ("json", "[" * 100_000, "nested too deeply"),
        ("json", '{"goal": "a"}\n{"goal": "b"}', "line 2, .*name the file .jsonl"),
        ("yaml", "- goal: a\n  goal: b\n", "line 2, .*given twice"),
        ("yaml", "- goal: a\n- expected: b\n", 'line 2, has no "goal"'),
        ("yaml", "- &a [*a]", "aliases"),
        ("yaml", "- !!python/name:os.getcwd", "line 1, is not valid YAML"),
        ("xlsx", b"goal\na\n", "not a readable .xlsx"),
        ("xlsx", workbook([["goal", "expected"], ["a", "=1+1"]]), 'row 2, column "expected", has a formula'),
        ("xlsx", workbook([["goal", "expected"], ["a", "#N/A"]]), "row 2, .*#N/A"),
        ("xls", b"", "a file of goals ends in"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_says_where_and_why(load, suffix, content, message):
    with pytest.raises(UsageError, match=message):
        load(suffix, content)


PIECES = [b'"', b",", b";", b"\n", b"\r", b"\t", b"\0", b"\xff", b"\xef\xbb\xbf", b"[", b"]", b"{", b"}", b": ", b"- "]
PIECES += [
    b"&a ",
    b"*a",
    b"!!int ",
    b"!!set ",
    b"!!binary ",
    b"!!timestamp ",
    b"<<: ",
    b"? ",
    b"null",
    b"NaN",
    b"1e999",
]
PIECES += [b"\\ud800", b"goal", b"id", b"9" * 5000, b"---\n", b"true", b"{}", b"[]"]


@pytest.mark.parametrize("rounds", [40, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("suffix", [*TEXTS, "txt", "xlsx"])
def test_a_damaged_file_gives_goals_that_can_run_or_a_message_that_names_it(load, suffix, rounds):
    clean = workbook(TABLE) if suffix == "xlsx" else TEXTS.get(suffix, "a\nb\n").encode()
    chance = random.Random(f"{suffix}{rounds}")
    for _ in range(rounds // 4 if suffix == "xlsx" else rounds):
        content = bytearray(clean)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(content) + 1)
            content[at : at + chance.choice([0, 0, 1, 8])] = chance.choice([*PIECES, b"", chance.randbytes(1)])
        try:
            goals = load(suffix, bytes(content))
        except UsageError as error:
            assert f"goals.{suffix}" in str(error), content
        else:
            summary = evaluate(answering("Lisbon"), goals).summary
            assert (summary.goals, summary.errors, summary.judge_errors) == (len(goals), 0, 0), content
