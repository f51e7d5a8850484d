import pytest
from wcwidth import wcswidth

from core.text.markdown import parse, table_text

COSTLY = {
    "open brackets": "[" * 20_000,
    "open pictures": "![" * 10_000,
    "nested emphasis": "*a " * 3000 + " a*" * 3000,
    "a row of stars": "*" * 9000 + "a" + "*" * 9000,
    "one long address, used again and again": "[a]: http://x.y/" + "b" * 9000 + "\n\n" + "[a] " * 2000,
    "a table of empty cells": "|a" * 300 + "\n" + "|-" * 300 + "\n" + "a\n" * 300,
    "a deep quote that goes on lazily": "> " * 30 + "a\n" * 2000,
    "sheer length": "word " * 20_000,
}


def laid_out(*rows, **options):
    return table_text(parse("\n".join(rows))[0], **options)


@pytest.mark.parametrize("name", COSTLY)
def test_markdown_that_takes_far_more_work_than_its_size_is_left_as_text(name):
    assert len(parse(COSTLY[name])) == 0


@pytest.mark.parametrize(
    "markdown",
    ["|a|b|c|\n|-|-|-|\n" + "|1||3|\n" * 900, "- a\n  - [b](c)\n" * 400, f"```\n{'[0m' * 900}\n```", "a[0] in [1, 2)"],
    ids=["table", "list", "code", "prose"],
)
def test_dense_markdown_is_still_parsed(markdown):
    assert parse(markdown)


def test_columns_are_aligned_as_the_table_says():
    assert laid_out("|name|total|state|", "|-|--:|:-:|", "|日本|7|a|").split("\n") == [
        "name  total  state",
        "----  -----  -----",
        "日本      7    a",
    ]


def test_a_wide_table_goes_on_below_with_its_first_column_again():
    text = laid_out("|host|one|two|three|", "|-|--:|--:|--:|", "|web|1,000|2,000|3,000|", max_width=18)
    assert text.split("\n") == [
        "host    one    two",
        "----  -----  -----",
        "web   1,000  2,000",
        "",
        "host  three",
        "----  -----",
        "web   3,000",
    ]
    assert max(map(wcswidth, text.split("\n"))) == 18


def test_a_table_of_sentences_becomes_a_record_for_each_row():
    text = laid_out("|host|why|", "|-|-|", "|web|its disk is full|", "|db||", max_width=18)
    assert text == "host: web\nwhy: its disk is full\n\nhost: db"


def test_a_long_heading_is_not_repeated_for_each_row():
    assert laid_out(f"|{'h' * 500}|b|", "|-|-|", *["|1|2|"] * 50).count("h") == 500
