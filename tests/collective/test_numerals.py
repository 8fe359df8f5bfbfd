"""Points and commas in numbers."""

import pytest

import bsp


def column(read, values, separator=";", name="km", **options):
    lines = [("source", "target", name), *((str(n), "0", x) for n, x in enumerate(values))]
    graph = read("\n".join(map(separator.join, lines)), **options)
    return graph.edges.gather()["km"].to_list()


@pytest.mark.parametrize(
    ("values", "with_commas", "with_points"),
    [
        (["1,5", "8.300"], [1.5, 8300], ["1,5", "8.300"]),
        (["950", "8.300"], [950, 8300], [950, 8.3]),
        (["2", "1.234,5"], [2, 1234.5], ["2", "1.234,5"]),
        (["2", "-1.234.567"], [2, -1234567], ["2", "-1.234.567"]),
        (["2.5", "1,500"], ["2.5", "1,500"], [2.5, 1500]),
        (["2", "1,234.5"], ["2", "1,234.5"], [2, 1234.5]),
    ],
    ids=str,
)
def test_a_mark_that_may_group_thousands(read, small_pieces, values, with_commas, with_points):
    many = [values[0], *["7"] * 100, values[1]]
    with pytest.raises(bsp.InputError, match=f"line 103: the km is {values[1]}, .*decimal="):
        column(read, many, skip_bad_rows=True)
    for separator in ";\t":
        assert column(read, values, separator, decimal=",") == with_commas
        assert column(read, values, separator, decimal=".") == with_points


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["8.300", "2.25"], [8.3, 2.25]),
        (["8.300", "0.300"], [8.3, 0.3]),
        (["8,300", "NA"], [8.3, None]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["8.300", "far"], ["8.300", "far"]),
    ],
    ids=str,
)
def test_only_one_reading_is_plausible(read, values, numbers):
    assert column(read, values) == numbers


def test_other_columns_speak_too(read):
    text = "source;target;km;toll\n1;2;8.300;"
    assert read(text + "2.5").edges.gather()["km"].to_list() == [8.3]
    with pytest.raises(bsp.InputError, match="the km is 8.300"):
        read(text + "2,5")


def test_declared_columns_ask_too(read):
    with pytest.raises(bsp.InputError, match="the km is 8.300"):
        column(read, ["1,5", "8.300"], name="km:double")
    assert column(read, ["8.300"], name="km:int", decimal=",") == [8300]
    assert column(read, ["8.300"], name="km:string") == ["8.300"]


def test_a_name_that_looks_like_a_pattern(read):
    graph = read("source;target;^a$;^b$;^c$:int;*\n1;2;1,5;x;NA;\n2;3;NA;;4;7")
    assert graph.edges.gather().rows() == [(1, 2, 1.5, "x", None, None), (2, 3, None, None, 4, 7)]


def test_a_point_beside_commas_is_decimal(read):
    assert column(read, ["8.300"], ",") == [8.3]


@pytest.mark.parametrize("name", ["weight", "Weight", "dist"])
def test_simple_keeps_the_lightest_by_any_usual_name(read, name):
    graph = read(f"source;target;{name}\n1;2;7,5\n1;2;2,5\n1;2;9", simple=True)
    assert graph.edges.gather().rows() == [(1, 2, 2.5)]
