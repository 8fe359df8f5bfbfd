"""A compiled class gives what Python gives, or raises, or is refused."""

import os
import textwrap
import time

import numpy as np
import pytest

import bsp
from bsp.vertex.mail import in_order
from tests import vertex_programs as programs

SECONDS = float(os.environ.get("BSP_FUZZ_SECONDS", "0"))

# Bodies for `vertex_programs`. At the vertex that is looked at, `i` is -1, `y` is 0.0, `v.x` and
# `a` are (0, -0.5, 2), `v.k` is (3, 0, 100) in int16, and the edges weigh 0.5, -1.25 and 3.
WRITE = "for e in self.edges:\n    e.value.x[0] = 5\ny = self.edges[0].value.x[0]"
SAME = {
    # Each of these makes Numba look for dead code.
    f"t = [e.weight for e in self.edges]\n{WRITE}": 5,
    f"t = (lambda: 1)()\n{WRITE}": 5,
    f"def f(z):\n    return z\nt = f(1)\n{WRITE}": 5,
    f"t = reduce(lambda p, q: p + q, (1, 2))\n{WRITE}": 5,
    f"t = []\nfor j in range(2):\n    t.append(j)\nt = np.array(t)\n{WRITE}": 5,
    "t = [1 for j in range(2)]\nb = row_of(v)\nb += 4\ny = v.x[0]": 4,
    "def f():\n    t = [1 for j in range(2)]\n    v.x[0] = 3\nf()\ny = v.x[0]": 3,
    # Closures, and arrays from lists.
    "def f(p, q=1.0, r=2.0):\n    return p + 10 * q + 100 * r\ny = f(1, 3) + f(1, r=4)": 642,
    "def f():\n    nonlocal y\n    y = sum([1.5 for j in range(2)])\nf()": 3,
    "t = []\nfor j in range(3):\n    t.append(1)\n    y += len(t)\nt = np.array(t)": 6,
    "y = np.array([j / 2 for j in range(4)], np.int64).sum()": 2,
    "y = np.array([[j * z for j in range(3)] for z in range(3)]).sum()": 9,
    "y = ((a + 1) * self.bump())[0]": 2,
    "y = ((b := a + 1) * b)[0] + b[1]": 1.5,
    "a += np.array([[e.weight for e in self.edges][-1] for j in range(3)])\ny = a[0]": 3,
    # Numbers.
    "y = 2.0**53 in (2**53 - i, 5)": 0,
    "y = round(y + 2.675, 2) + round(y + 0.125, 2)": 2.67 + 0.12,
    "y = (y + 1.3) ** 7": 1.3**7,
    "y = (2**53 - i) / 3": (2**53 + 1) / 3,
    "y = (math.floor(2**53 - i) + round(2**53 - i)) % 10": 6,
    "y = max(math.nan, y, 1.0, 2.0) != min(y, math.nan, 1.0, 2.0) == 0": 1,
    "y = sorted([j for j in range(40)], key=lambda z: z % 2)[7]": 14,
    "t = [j for j in range(40)]\nt.sort(key=lambda z: z % 2, reverse=True)\ny = t[7]": 15,
    "t = set([9, 1, 9])\ny = sorted(t)[0] + len(t) + max(t) + (1 in t)": 13,
    "y = (not messages) + 2 * (not self.edges)": 1,
    # Arrays.
    "v.f = np.sum(v.x**2)\nv.n = np.argmax(v.x)": 4.25,
    "y = v.k[2] * v.k[2] * v.k[2]": 10**6,
    "y = (v.k * 1000)[2]": 10**5,
    "y = np.mean(v.x) + v.x.min()": 0,
    "a[1:] += a[:2]\ny = a[2]": 1.5,
    "np.add(a[:2], a[:2], a[1:])\ny = a[2]": -1,
    "y = np.concatenate([np.zeros(1, dtype=int), np.linalg.norm(v.g * 2, axis=0) ** 2])[1] > 7": 1,
    # Lists whose items own memory. New lists take the place of any that was freed.
    (
        "t = [[j] for j in range(6)]\nt.pop(0)\nt.append([6])\ndel t[:1]\nt.append([7])\n"
        "t.remove([3])\nt.append([8])\nt[1:1] = [[9]]\nu = [[0] for j in range(9)]\n"
        "for z in t + u[:1]:\n    y = 10 * y + z[0]"
    ): 29456780,
    "e = self.edges[0]\ne.value = dict(x=a, n=3)\ny = e.value.n": 3,
}
RAISING = [
    "t = [1 for j in range(2)]\n1 / y",
    "y = math.sqrt(i)",
    "y = math.log(y)",
    "y = math.exp(y + 1000)",
    "y = (y + 1e200) ** 2",
    "y = float((y - 8) ** 0.5)",
    "y = (v.k * v.k * v.k // v.k[0])[0]",
    "v.k += 32700",
    "b = v.k[1:]\nb[0] = 0.5",
    "v.k.fill(2.5)",
    "z = None\nif i:\n    z = 0.5\nv.k[0] = z",
    "y = np.int8(300 + i)",
    "y = len(range(y + 0.5))",
    "y = a[np.array([0, 3])][0]",
    "y = a[v.k[1:] > 0][0]",
    "a += a[1:]",
]
RAISING_COMPILED = [
    "y = -(-(2**63) + 1 + i)",
    "y = abs(-(2**63) + 1 + i)",
    "y = (-(2**63) + 1 + i) // i",
    "y = pow(2 - i, 50) % 7",
    "y = (2**63 - 1 + (i < 0)) % 7",
    "y = sorted([y, math.nan])[0]",
    "z = None\nif i:\n    z = 2**62\ny = z * 4 % 7",
    "y = (2**53 - i, 0) > (2.0**53, 5)",
    "y = (v.k >> 70)[2]",
    "y = list(map(lambda z: z * 2**62 % 7, [4]))[0]",
    "t = [0, 0]\nt[0] = y + 0.5",
    "t = [0, i]\ny = y + 0.5 in t",
    "y = (np.ones(3, np.uint8) * 255 + 1)[0]",
]
BODIES = [*SAME, *RAISING, *RAISING_COMPILED]


@pytest.fixture(scope="module")
def first_vertex(tmp_path_factory):
    """By body, its value compiled and interpreted."""
    bodies = [f"{programs.OPENING}{body}\nv.f += y" for body in BODIES]
    made = programs.packed(bodies, tmp_path_factory.mktemp("bodies"))
    modes = [programs.outcomes(*made, interpret, supersteps=1) for interpret in (False, True)]
    return {body: [mode[n][0][0] for mode in modes] for n, body in enumerate(BODIES)}


@pytest.mark.slow
@pytest.mark.parametrize(("body", "expected"), SAME.items())
def test_the_same_in_both_modes(first_vertex, body, expected):
    assert [(value["f"], value["raised"]) for value in first_vertex[body]] == [(expected, 0)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("body", RAISING)
def test_both_modes_raise(first_vertex, body):
    assert [value["raised"] for value in first_vertex[body]] == [1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("body", RAISING_COMPILED)
def test_what_compiled_code_cannot_follow_raises(first_vertex, body):
    assert [value["raised"] for value in first_vertex[body]] == [1, 0]


class Shares(bsp.Vertex):
    value_type, edge_value_type = float, (float, 1)

    def compute(self, messages):
        total = sum([edge.weight for edge in self.edges])
        for edge in self.edges:
            edge.value[0] = edge.weight / total


def test_a_write_after_a_comprehension_is_kept():
    result = bsp.run(Shares, bsp.from_edges([(1, 2, 1.0), (1, 3, 3.0)]), iterations=1)
    assert result.edges.gather().rows() == [(1, 2, [0.25]), (1, 3, [0.75])]


def one_liner(body, **members):
    scope = {"np": np, "__name__": "mine"}
    exec(f"def compute(self, messages):\n{textwrap.indent(body, '    ')}", scope)
    members |= {"value_type": float, "compute": scope["compute"]}
    return type("Mine", (bsp.Vertex,), members)


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("self.value = hash(self.id) % 7", "the hash of a string"),
        ("self.value = hash((1, self.id)) % 7", "the hash of a string"),
        ("for x in {self.superstep, 8}:\n    self.value = x", "a set has no fixed order"),
        ("for x in {1, 8, 3}:\n    self.value = x", "a set has no fixed order"),
        ("self.value = list(set([8, 1]))[0]", "a set has no fixed order"),
        ("self.value = set([8, 1]).pop()", "a set has no fixed order"),
    ],
)
def test_refused_in_both_modes(body, cause, interpret):
    with pytest.raises(bsp.CompileError, match=f"line 2: {cause}"):
        bsp.run(one_liner(body), bsp.from_edges([("a", "b")]), interpret=interpret, iterations=1)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("self.value = ~(self.id > 1)", "write `not`"),
        ("x = np.ones(2)\nself.value = (x[0] > 0) + (x[1] > 0)", "NumPy adds its bools"),
        ("self.value = np.argsort(np.ones(2))[0]", "mergesort"),
        ("self.value = len(f'{self.value}')", "only whole numbers"),
        ("self.value = self.edges[0] is self.edges[0]", "do not compare"),
        ("self.value = round(self.id, -1)", "takes a float"),
    ],
)
def test_refused_compiled(body, cause):
    with pytest.raises(bsp.CompileError, match=cause):
        bsp.run(one_liner(body), bsp.from_edges([(1, 2)]), iterations=1)


@pytest.mark.parametrize("interpret", [False, True])
def test_hashes_of_numbers_and_sets_as_parameters(interpret):
    body = "for x in self.chosen:\n    self.value = 10 * self.value + x + hash(self.id) % 5"
    graph = bsp.from_edges([(2**63 + 1, 1)])
    found = bsp.run(one_liner(body, chosen={8, 1}), graph, interpret=interpret, iterations=1)
    assert found.to_dict() == {v: 18 + 11 * (hash(v) % 5) for v in (2**63 + 1, 1)}


class Rounding(bsp.Vertex):
    value_type = (float, 3)
    vertex_properties = ["a", "b", "x", "digits"]

    def compute(self, messages):
        self.value = self.a / self.b, round(self.x, self.digits), self.x**self.digits


def test_rounding_is_pythons():
    rng, count = np.random.default_rng(0), 5000
    a, b = rng.integers(-(2**63), 2**63, (2, count)) >> rng.integers(0, 64, (2, count))
    x = (rng.integers(-(10**5), 10**5, count) * 10 + 5) / 10.0 ** rng.integers(0, 7, count)
    table = {"id": range(count), "a": a, "b": b | 1, "x": x, "digits": rng.integers(-3, 7, count)}
    found = bsp.run(Rounding, bsp.from_edges([(0, 1)], table), iterations=1).to_dict()
    rows = zip(*(np.array(column).tolist() for column in table.values()), strict=True)
    assert found == {v: [a / b, round(x, digits), x**digits] for v, a, b, x, digits in rows}


@pytest.mark.parametrize("dtype", ["i8", "u2", "f8", np.dtype("u1,f8,(3,)i2", align=True)])
def test_mail_is_ordered_by_its_contents_alone(dtype):
    rng, starts = np.random.default_rng(0), np.cumsum([0, 0, 1, 2, 3, 32, 33, 0, 3000])
    noise = rng.integers(0, 3, starts[-1] * np.dtype(dtype).itemsize).astype(np.uint8)
    messages = noise.view(dtype)
    runs = list(map(np.arange, starts[:-1], starts[1:]))
    shuffled = messages[np.concatenate(list(map(rng.permutation, runs)))]
    found = in_order(shuffled, starts)
    assert np.array_equal(found, in_order(messages.copy(), starts))
    for run in runs:
        assert sorted(map(repr, found[run])) == sorted(map(repr, messages[run]))


@pytest.mark.timeout(300 + SECONDS)
def test_generated_programs(tmp_path):
    first, count, end = 0, 6, time.monotonic() + SECONDS
    while not first or time.monotonic() < end:
        bodies = [programs.program(seed, first % 2 == 0) for seed in range(first, first + count)]
        assert not programs.differences(bodies, tmp_path)
        first, count = first + count, 25
    print(f"{first} programs")
