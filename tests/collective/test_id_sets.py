"""Ids of several sets stay apart, as in bipartite files and the tables of Neo4j and LDBC."""

import pytest

import bsp
from tests.collective.helpers import ends, rows

PATH = [(1, 2), (2, 3), (3, 4)]
BANNER = "%%MatrixMarket matrix coordinate"


@pytest.mark.parametrize(
    ("name", "text", "options", "sets"),
    [
        ("out.x", "% bip unweighted\n1 2\n2 1", {}, ("left", "right")),
        ("e.csv", ":START_ID(Actor),:END_ID(Movie)\n1,2\n2,1", {}, ("Actor", "Movie")),
        ("e.csv", "Person.id|Organisation.id\n1|2\n2|1", {}, ("Person", "Organisation")),
        ("e.csv", "userId,movieId\n1,2\n2,1", {"bipartite": True}, ("userId", "movieId")),
        ("e.txt", "1 2\n2 1", {"bipartite": True}, ("source", "target")),
        ("e.txt", "1 2\n2 1", {"bipartite": True, "names": "a,b"}, ("a", "b")),
        ("e.adj", "1 2\n2 1", {"bipartite": True}, ("source", "target")),
        (
            "m.mtx",
            f"{BANNER} pattern general\n2 2 2\n1 2\n2 1",
            {"bipartite": True},
            ("row", "column"),
        ),
    ],
)
def test_two_sets_of_ids(read, name, text, options, sets):
    left, right = sets
    graph = read(text, name, **options)
    assert ends(graph) == [(f"{left}:1", f"{right}:2"), (f"{left}:2", f"{right}:1")]
    assert rows(graph.vertices) == sorted((f"{x}:{n}", x) for x in sets for n in (1, 2))
    assert ends(read(text, name, bipartite=False)) == [(1, 2), (2, 1)]


def test_each_set_has_its_own_type_of_ids(read):
    text = "u,i\n1,x\nNA,y\n1.0,NA"
    with pytest.raises(bsp.InputError, match="line 3: the .* is NA, a missing value"):
        read(text, bipartite=True)
    assert ends(read(text, bipartite=True, skip_bad_rows=True)) == [("u:1", "i:NA"), ("u:1", "i:x")]
    assert bsp.from_edges([], bipartite=True).num_vertices == 0


def test_a_rectangular_matrix_keeps_its_empty_rows_and_columns(read):
    expected = ["column:1", "column:2", "column:3", "row:1", "row:2"]
    graph = read(f"{BANNER} real general\n2 3 1\n1 1 .5\n", "m.mtx")
    assert (graph.vertices.gather()["id"].to_list(), graph.num_edges) == (expected, 1)
    with pytest.raises(bsp.InputError, match="line 3: vertex 3 is not from 1 to 2"):
        read(f"{BANNER} real general\n2 3 1\n3 1 .5\n", "m.mtx")


def test_a_header_that_suggests_two_sets_asks_only_if_they_overlap(read, file):
    apart = "userId,movieId\n" + "".join(f"{n},{9000 + n}\n" for n in range(2500))
    assert read(apart).num_vertices == 5000
    for ask in (
        lambda: read(apart + "1,2\n"),
        lambda: bsp.from_edges({"userId": [1, 2], "movieId": [2, 3]}),
    ):
        with pytest.raises(bsp.InputError, match="bipartite=True .* columns=.'userId', 'movieId'."):
            ask()
    for header in ("follower_id,followee_id", "node1,node2", "post_id,parent_post_id", "who,whom"):
        assert ends(read(f"{header}\n1,2\n2,3\n3,4")) == PATH


def test_vertex_tables_join_the_set_that_they_are_named_after(read, file):
    tables = [file("m.csv", "title,movieId,label\nUp,1,U"), file("users.csv", "id,age\n1,30")]
    graph = bsp.read(file("r.csv", "userId,movieId\n1,1"), vertices=tables, bipartite=True)
    assert rows(graph.vertices.select("id", "label", "title", "label_2", "age")) == [
        ("movieId:1", "movieId", "Up", "U", None),
        ("userId:1", "userId", None, None, 30),
    ]


def test_a_vertex_table_of_no_known_set_asks(read):
    with pytest.raises(bsp.InputError, match="Say vertex_set='left' or vertex_set='right'"):
        read("% bip unweighted\n1 1", vertices="id,age\n1,30")
    for table, chosen in (("id,age\n1,30", "right"), ("id,age\nright:1,30", None)):
        graph = read("% bip unweighted\n1 1", vertices=table, vertex_set=chosen)
        assert rows(graph.vertices.select("id", "age")) == [("left:1", None), ("right:1", 30)]


def test_neo4j_files_in_any_arrangement(file, folder):
    parts = {
        "actors": ("name,personId:ID(Actor),x:IGNORE,:LABEL\n", "Ann,1,0,Star\nBo,2,0,\n"),
        "movies": ("movieId:ID(Movie),name\n", "1,Up\n"),
        "roles": (":START_ID(Actor),role:string[],:END_ID(Movie),:TYPE\n", "1,Rex,1,ACTED_IN\n"),
    }
    whole = {x: file(f"whole/{x}.csv", "".join(y)) for x, y in parts.items()}
    cut = {
        x: [file(f"cut/{x}_header.csv", header), file(f"cut/{x}.csv", data)]
        for x, (header, data) in parts.items()
    }
    for graph in (
        bsp.read(whole["roles"], vertices=[whole["actors"], whole["movies"]]),
        bsp.read(cut["roles"], vertices=cut["actors"] + cut["movies"]),
        bsp.read(folder / "whole"),
        bsp.read(folder / "cut"),
    ):
        assert rows(graph.edges) == [("Actor:1", "Movie:1", "Rex", "ACTED_IN")]
        assert rows(graph.vertices) == [
            ("Actor:1", "Ann", "Star"),
            ("Actor:2", "Bo", "Actor"),
            ("Movie:1", "Up", "Movie"),
        ]
    assert rows(bsp.read(whole["movies"]).vertices) == [(1, "Up")]


@pytest.mark.parametrize(
    "tables",
    [
        {
            "dynamic/person_0_0.csv": "id|name\n1|Ann\n2|Bo",
            "static/place_0_0.csv": "id|name\n1|Rome",
            "dynamic/person_knows_person_0_0.csv": "Person.id|Person.id\n1|2",
            "dynamic/person_isLocatedIn_place_0_0.csv": "Person.id|Place.id\n2|1",
            "dynamic/person_speaks_language_0_0.csv": "Person.id|language\n1|it",
        },
        {
            "Person/part-00000.csv": "creationDate|id|name\n2010-01-02|1|Ann",
            "Person/part-00001.csv": "creationDate|id|name\n2010-01-03|2|Bo",
            "Place/part-00000.csv": "id|name\n1|Rome",
            "Person_knows_Person/part.csv": "creationDate|Person1Id|Person2Id\n2011-01-01|1|2",
            "Person_isLocatedIn_City/part.csv": "creationDate|PersonId|CityId\n2011-01-01|2|1",
        },
        {
            "Person.csv": "id|name|LocationCityId\n1|Ann|\n2|Bo|1",
            "Place.csv": "id|name\n1|Rome",
            "Person_knows_Person.csv": "Person1Id|Person2Id\n1|2",
        },
    ],
    ids=["files", "folders", "merged"],
)
def test_ldbc_tables_give_what_integrate_builds(file, folder, tables):
    for name, text in tables.items():
        file(f"snb/{name}", text)
    graph = bsp.read(folder / "snb")
    expected = bsp.integrate(
        bsp.Vertices("Person", {"id": [1, 2], "name": ["Ann", "Bo"]}),
        bsp.Vertices("Place", {"id": [1], "name": ["Rome"]}),
        bsp.Edges("knows", [(1, 2)], source=("Person", 1), target=("Person", 2)),
        bsp.Edges("isLocatedIn", [(2, 1)], source=("Person", 1), target=("Place", 2)),
    )
    assert rows(graph.vertices.select("id", "label", "name")) == rows(expected.vertices)
    assert rows(graph.edges.select("source", "target", "label")) == rows(expected.edges)


def test_integrate_derives_vertices_from_edges():
    rated = {"user": [1, 1, 2], "name": ["Ann", "Ann", "Bo"], "film": [1, 2, 1]}
    edges = bsp.Edges("rated", rated, source=("user", "user"), target=("film", "film"), columns=[])
    films = [("film:1", "film"), ("film:2", "film")]
    assert rows(bsp.integrate(edges).vertices) == [*films, ("user:1", "user"), ("user:2", "user")]
    users = bsp.Vertices("user", rated, id="user", columns=["name"], distinct=True)
    assert rows(bsp.integrate(users, edges).vertices)[2:] == [
        ("user:1", "user", "Ann"),
        ("user:2", "user", "Bo"),
    ]
    with pytest.raises(bsp.InputError, match="'user:1' is listed twice"):
        bsp.integrate(bsp.Vertices("user", rated, id="user", distinct=True), edges)
    with pytest.raises(bsp.InputError, match="label 'user'; there are: users"):
        bsp.integrate(bsp.Vertices("users", [1]), edges)


@pytest.mark.parametrize(
    "header", ["user_id,friend_id", "followerId,userId", "employee_id,manager_id"]
)
def test_people_and_their_peers_are_one_set(read, header):
    assert ends(read(f"{header}\n1,2\n2,3\n3,4")) == PATH
    with pytest.raises(bsp.InputError, match="bipartite="):
        read("store_id,manager_id\n1,2\n2,3")
