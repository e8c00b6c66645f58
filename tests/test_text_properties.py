"""Seeded property tests for lines, diffs, merges and positions."""

import subprocess
from dataclasses import astuple
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orbit_lsp.core.change import FileChange
from orbit_lsp.models.reasoning import strip_reasoning
from orbit_lsp.server.positions import index_of, text_edits, units
from orbit_lsp.workers.reply import code_in
from orbit_lsp.workspace.diff import around_change, follow, hunks, merge, restyle, unified_diff
from orbit_lsp.workspace.secrets import conceal, reveal
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.text import BOM, decode, encode, join_lines, plain_lines, split_lines
from tests.support.editing import apply_text_edits

ENCODINGS = ["utf-8", "utf-16", "utf-32"]
pieces = st.sampled_from(["a", "b", " ", "é", "🚀", "\f", "\u2028", "\n", "\n", "\r\n", "\r"])
texts = st.lists(pieces, max_size=30).map("".join)
marks = st.sampled_from(["", BOM])
lines = st.lists(st.sampled_from(["a", "b", "c", "", "  d"]), max_size=10)


@given(st.binary(max_size=60))
def test_any_bytes_survive_decoding_and_concealing(data):
    text = decode(data)
    assert encode("".join(split_lines(text))) == data
    assert encode(reveal(conceal(text).encode().decode(), text)) == data


@given(texts, texts, st.sampled_from(ENCODINGS))
def test_text_edits_turn_one_text_into_the_other(before, after, encoding):
    assert apply_text_edits(before, text_edits(before, after, encoding), encoding) == after


@given(texts, texts, texts, texts, st.integers(0, 3))
def test_a_change_is_the_same_without_the_text_far_from_it(top, before, after, bottom, margin):
    before, after = top + before + bottom, top + after + bottom
    above, old, new = around_change(before, after, margin)
    shift = len(split_lines(above))
    found = [[n + shift for n in astuple(h)] for h in hunks(split_lines(old), split_lines(new))]
    assert found == [list(astuple(h)) for h in hunks(split_lines(before), split_lines(after))]


def test_no_edit_lies_after_the_final_newline():
    (edit,) = text_edits("a\r\n", "a\r\nb\r\n", "utf-8")
    assert (edit.range.end.line, edit.new_text) == (0, "\r\nb")


@pytest.mark.parametrize(
    "line",
    ["password: {}", "DB_PASSWORD={}", 'password := "{}"', "'api-key' => '{}'", "redis://:{}@host"],
)
def test_secrets_in_ordinary_files_are_concealed(line):
    assert "S3cret" not in conceal(line.format("Sup3rS3cret99") + "\r\n")


@given(texts, st.integers(0, 30), st.sampled_from(ENCODINGS))
def test_columns_and_indexes_agree(line, index, encoding):
    assert index_of(line, units(line[:index], encoding), encoding) == min(index, len(line))


@given(texts, st.booleans())
def test_restyling_the_same_lines_changes_no_byte(text, marked):
    text = BOM * marked + text
    assert restyle(text, plain_lines(text)) == text


@given(lines.filter(bool), lines, st.sampled_from(["\n", "\r\n", "\r"]))
def test_new_lines_take_the_ending_of_the_file(old, new, ending):
    assert restyle("".join(a + ending for a in old), new) == "".join(a + ending for a in new)


@given(lines, lines, lines, lines)
def test_changes_on_either_side_of_a_divide_merge(top, bottom, new_top, new_bottom):
    def text(upper, lower):
        return "".join(f"{line}\n" for line in [*upper, *"123", *(f"{x}!" for x in lower)])

    base, ours, theirs = text(top, bottom), text(new_top, bottom), text(top, new_bottom)
    assert merge(base, ours, theirs) == merge(base, theirs, ours) == text(new_top, new_bottom)


@given(lines, lines, lines, lines, st.sampled_from(["\n", "\r\n"]), marks, marks)
def test_a_rebased_change_keeps_later_work_and_can_be_undone(
    top, bottom, new_top, new_bottom, ending, mark, later_mark
):
    def text(start, upper, lower):
        return start + "".join(
            line + ending for line in [*upper, *"123", *(f"{x}!" for x in lower)]
        )

    def rebased(change, current):
        change = Snapshot(Path("/nowhere"), {"a": current}).rebase(change)
        return change, change[0].after if change else current

    proposal = (FileChange("a", text(mark, top, bottom), text(mark, new_top, bottom)),)
    applied, after = rebased(proposal, text(later_mark, top, new_bottom))
    assert after == text(later_mark, new_top, new_bottom)
    assert rebased(proposal, text(later_mark, new_top, bottom))[0] == ()
    undo = tuple(file.reversed() for file in applied)
    assert rebased(undo, text(mark, new_top, bottom))[1] == text(mark, top, bottom)


@given(
    st.lists(st.sampled_from(["a", "", "    b", "~~~", "`c`", "é\f"]), min_size=1, max_size=8),
    st.sampled_from(["", "Here it is:\n", "<think>\n```\ndraft\n```\n</think>\n"]),
    st.sampled_from(["", "\n", "\nThat is all."]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_code_is_found_whatever_surrounds_it(block, lead, trail, ending):
    reply = f"{lead}```python\n{join_lines(block)}```{trail}".replace("\n", ending)
    assert code_in(strip_reasoning(reply, ""), "old = 1\n", "a.py") == block


def test_two_changes_to_one_line_do_not_merge():
    assert merge("a\nb\n", "a\nmine\n", "a\ntheirs\n") is None
    assert merge("a\nb\n", "a\nx\nb\n", "a\ny\nb\n") is None
    assert merge("a\nb", "a\nb\nc", "a\nB") is None


@given(lines, lines, lines, lines)
def test_a_span_is_followed_through_changes_around_it(above, below, new_above, new_below):
    span = ["first", "last"]
    old, new = (
        [*above, *span, *(f"{x}!" for x in below)],
        [*new_above, *span, *(f"{x}!" for x in new_below)],
    )
    start, end = follow(old, new, len(above), len(above) + 2)
    assert new[start:end] == span


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.none() | texts, st.none() | texts, st.booleans())
@pytest.mark.parametrize("name", ["a.py", 'old code/é "1".py'])
def test_git_applies_our_diffs(project, name, before, after, moved):
    moved = moved and None not in (before, after)
    new_name = "new place/b.py" if moved else name
    if before == after and not moved:
        return
    for leftover in (name, "new place/b.py"):
        (project.root / leftover).unlink(missing_ok=True)
    if before is not None:
        project.write(name, before)
    diff = unified_diff((FileChange(new_name, before, after, name if moved else None),))
    subprocess.run(["git", "apply"], cwd=project.root, input=encode(diff), check=True)
    assert (project.read(new_name) if (project.root / new_name).exists() else None) == after
