"""A `Vertex` class as a program of the one loop."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.program import Output, Program
from bsp.engine.state import State
from bsp.errors import CompileError, InputError, VertexError
from bsp.graph import build
from bsp.graph.data import GraphData, Weight
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Locals
from bsp.tables.frame import Frame
from bsp.vertex import saved, values
from bsp.vertex.aggregates import Aggregates, Master
from bsp.vertex.declaration import IN_BOTH_MODES, Declaration
from bsp.vertex.failure import Failure
from bsp.vertex.ids import Ids
from bsp.vertex.interpreted.runner import Interpreted
from bsp.vertex.mutation import Mutable
from bsp.vertex.responses import Responses
from bsp.vertex.runner import KeyedMessages, Runner
from bsp.vertex.runners import Runners
from bsp.vertex.topology import OBJECTS, Fixed, MissingVertex, Storages, Topology, seen_graph

MANY_CHANGES = 1 << 20  # to the graph, which need the memory that the mail has used


class VertexProgram(Program):
    """`frontier` lists the vertices that compute next: those that are awake or have mail."""

    def __init__(self, declaration: Declaration, weight: Weight, interpret: bool) -> None:
        self.declaration, self.name, self.weight = declaration, declaration.name, weight
        self.is_compiled = declaration.is_typed and not interpret
        self.pickles = not self.is_compiled

    def parameters(self) -> dict[str, Any]:
        modes = {"weight": self.weight, "interpret": self.pickles or None}
        return self.declaration.parameters | modes

    def code_digest(self) -> str:
        return self.declaration.digest()

    def prepare(self, graph: GraphData) -> None:
        self._build(graph)
        self._check_id_parameters()
        if (
            self.declaration.is_typed
            and not self.is_compiled
            and self.declaration.references.hashes
        ):
            self._refuse_as_compiled(graph)

    def _refuse_as_compiled(self, graph: GraphData) -> None:
        """Only the compiler knows whether a set is put in order, or a string hashed."""
        twin = copy.copy(self)
        twin.is_compiled = True
        twin._build(graph)
        try:
            twin.compile()
        except CompileError as error:
            if IN_BOTH_MODES in str(error):
                raise

    def _build(self, graph: GraphData) -> None:
        declaration = self.declaration
        storage: Storages
        if declaration.value is not None and self.is_compiled:
            from bsp.vertex.compiled.mail import runner_for

            kinds: list[type[Runner]] = list(map(runner_for, declaration.phases.values()))
            storage = declaration.value, declaration.edge_value
        else:
            has_values = declaration.edge_value if declaration.is_typed else declaration.lists_edges
            kinds = [Interpreted] * len(declaration.phases)
            storage = OBJECTS, OBJECTS if has_values else None
        self.topology = self._topology(graph, storage)
        self.ids, self.comm = Ids(self.graph), graph.comm
        try:
            self.aggregates = Aggregates(declaration, self.ids)
        except (TypeError, OverflowError) as error:
            raise InputError(f"an aggregator's initial value: {error}") from None
        self.master = Master(declaration, self.aggregates)
        self.failure = Failure(self.name, self.ids)
        asks = declaration.lookups & {"request", "response"}
        self.responses = Responses(self.topology, self.failure) if asks else None
        runners, words = {}, None
        if self.is_compiled and self.ids.flavor == "string" and "hash64" in declaration.uses:
            from bsp.vertex.compiled.name_words import NameWords

            words = NameWords(self.topology, self.ids)
        for kind, (name, phase) in zip(kinds, declaration.phases.items(), strict=True):
            runners[name] = kind(phase, self.topology, self.aggregates, self.failure)
            runners[name].responses, runners[name].words = self.responses, words
        self.runners, self._has_mail = Runners(runners), False

    @property
    def runner(self) -> Runner:
        """That of the phase that runs or ran last. It holds the mail."""
        return self.runners.current

    def _topology(self, graph: GraphData, storage: Storages) -> Topology:
        self.graph, weight = seen_graph(graph, self.declaration, self.weight)
        topology = Mutable if self.declaration.mutates else Fixed
        return topology(self.graph, weight, self.declaration, storage)

    def _check_id_parameters(self) -> None:
        for name in self.declaration.id_parameters:
            if isinstance(value := self.declaration.parameters[name], int | str):
                is_right_type = isinstance(value, str) == (self.ids.flavor == "string")
                keys, known = self.graph.ids.to_keys(pl.Series([str(value)]))
                if not self.comm.total(
                    is_right_type and bool(known[0]) and keys[0] in self.graph.keys
                ):
                    self.comm.warn(f"{self.name}.{name} is {value!r}, and no vertex has that id")

    def compile(self) -> None:
        self.runners.compile()

    def initial_state(self) -> State:
        return State()

    def start(self, state: State) -> None:
        if state.tables:
            self._restore(state)
            return
        if self.declaration.is_typed:  # so that the modes give new names the same keys
            self.ids.adopt(self.declaration.strings())
        self.frontier = self.topology.living()
        self._initialize(self.frontier, 0)
        self._open(0)

    def step(self, superstep: int) -> int:
        self.runners.switch(self.master.phase, self._has_mail, superstep)
        runner, topology, responses = self.runner, self.topology, self.responses
        topology.reclaim()
        runner.begin(self.frontier, superstep)
        with self._missing_named(superstep):
            while True:
                has_more, *traffic = self.failure.totals(runner.advance())
                keyed = runner.outgoing(traffic, not has_more)
                if not has_more:
                    break
                if keyed is not None:
                    runner.receive(*self._routed(keyed))
            if responses is None:
                awake = runner.still_awake()
            else:
                responses.forget()
                responses.take(self.frontier, runner.asked())
                awake = Runner.still_awake(runner)
            if self.declaration.aggregators:
                contributions = runner.contributions()
                with self.failure.guard("'s aggregators"):
                    self.aggregates.close(contributions)
            if isinstance(topology, Mutable):
                awake = self._mutate(topology, keyed, awake, superstep)
            elif keyed is not None:
                runner.receive(*self._routed(keyed))
        if responses is not None:
            responses.fetch()
        self._gather_frontier(awake, runner.deliver())
        return self._open(superstep + 1)

    def _mutate(
        self, topology: Mutable, keyed: KeyedMessages | None, awake: Locals, superstep: int
    ) -> Locals:
        """Mail by slot crosses the graph as it was, and waits aside while that changes. Mail by id
        finds the graph as it will be. Returns the vertices that are awake then."""
        runner, requests, mail = self.runner, self.runner.requests(), []
        count = self.comm.total(sum(len(some["source"]) for some in requests))
        if count or (keyed and self.declaration.missing == "create"):
            recipients = runner.deliver()
            recipients = (
                arrays.where(runner.has_mail()) if recipients is None else np.sort(recipients)
            )
            vertices, messages = runner.waiting(recipients, keep=False)
            if count > MANY_CHANGES:
                runner.free_pages()
            topology.apply(requests)
            lives = arrays.take(topology.graph.is_alive, vertices)
            lost = (
                topology.keys[vertices[~lives]],
                topology.removers(vertices[~lives]),
                messages[~lives],
            )
            mail.append((vertices[lives], messages[lives]))
            if self.declaration.missing != "drop":
                mail.append(
                    self._routed(KeyedMessages(*lost), "removed {}, to which mail was on its way")
                )
        for vertices, messages in [*mail, self._routed(keyed)] if keyed else mail:
            runner.receive(vertices, messages)
        if not mail:
            return awake
        awake = topology.graph.stored.distinct(awake, *topology.born)
        self._initialize(np.concatenate([awake[:0], *topology.unset]), superstep + 1)
        topology.born, topology.unset = [], []
        return awake[arrays.take(topology.columns["_awake"], awake)]

    def _initialize(self, vertices: Locals, superstep: int) -> None:
        keys, self.topology.new_keys = self.topology.new_keys, []
        if not self.is_compiled and self.ids.flavor == "string":
            self.ids.learn(np.concatenate([self.topology.keys[:0], *keys]))
        self.runner.initialize(vertices, superstep)

    def _routed(
        self, keyed: KeyedMessages, doing: str = "sent a message to {}, which is no vertex"
    ) -> tuple[Locals, Array]:
        route, vertices = self.topology.resolve(*keyed[:2], doing)
        messages = route.send(self.runner.exported(keyed.messages, route.ranks))
        if self.declaration.missing == "drop":
            return vertices[vertices != MISSING], messages[vertices != MISSING]
        return vertices, messages

    @contextmanager
    def _missing_named(self, superstep: int) -> Iterator[None]:
        try:
            yield
        except MissingVertex as missing:
            sender, target = self.ids.to_series(np.array(missing.args[:2]))
            raise VertexError(
                f"{self.name} failed at vertex {sender!r} in superstep {superstep}: it "
                f"{missing.args[2].format(repr(target))}. "
                'To allow that, set missing_vertex = "drop" or "create"',
                sender,
                superstep,
            ) from None

    def _gather_frontier(self, awake: Locals, recipients: Locals | None) -> None:
        flags = self.topology.columns["_awake"]
        self._has_mail = recipients is None or len(recipients) > 0
        if len(awake) == self.topology.count:
            self.frontier = awake
        elif recipients is None:
            self.frontier = arrays.where(
                parallel.elementwise(np.bitwise_or, flags, self.runner.has_mail())
            )
        else:
            if len(awake):
                recipients = arrays.compress(recipients, ~arrays.take(flags, recipients))
            self.frontier = parallel.concatenate([awake, recipients])
            if (self.frontier[1:] < self.frontier[:-1]).any():
                self.frontier.sort()

    def _open(self, superstep: int) -> int:
        """Run the master before a superstep, and return how many vertices will compute in it."""
        (active,) = self.failure.totals([len(self.frontier)])
        self.failure.superstep = superstep
        if self.declaration.has_master:
            # On one rank only, so that a master that prints, or reads the clock, cannot split them.
            with self.failure.guard(".master"):
                if self.comm.rank == 0:
                    self.master.run(superstep, self.topology.num_vertices)
            self.failure.totals()
            master = self.master
            decided = self.aggregates.values, master.phase, master.wakes, master.stops
            self.aggregates.values, master.phase, wakes, stops = self.comm.broadcast(decided)
            if wakes:
                self.frontier, active = self.topology.living(), self.topology.num_vertices
                self.topology.columns["_awake"][self.frontier] = True
            active *= not stops
        self.finished = not active
        return active

    def state(self) -> State:
        tables = saved.graph_tables(self.topology) | saved.mail_tables(self.runner, self.frontier)
        if self.responses is not None:
            tables["requests"] = self.responses.table()
        scalars: dict[str, Any] = {"superstep": self.failure.superstep, "finished": self.finished}
        scalars["aggregates"] = saved.of_aggregates(self.aggregates, self.pickles)
        scalars["new_names"] = list(self.ids.new_names)
        if len(self.runners.of) > 1:
            scalars["phases"] = [self.runner.declaration.phase, self.master.phase]
        return State(scalars=scalars, tables=tables)

    def _restore(self, state: State) -> None:
        topology, tables, scalars = self.topology, state.tables, state.scalars
        self.ids.add_names(scalars["new_names"][len(self.ids.new_names) :])
        saved.restore_graph(topology, tables)
        self.aggregates.values = saved.to_aggregates(scalars["aggregates"], self.pickles)
        self.failure.superstep, self.finished = scalars["superstep"], scalars["finished"]
        if "phases" in scalars:
            sender, self.master.phase = scalars["phases"]
            self.runners.current = self.runners.of[sender]
        if self.responses is not None:
            self.responses.restore(tables.get("requests"))
            topology.new_keys.append(self.responses.keys)
        self._initialize(arrays.positions(0), self.failure.superstep)
        if self.runner.declaration.mail is not None or not self.is_compiled:
            saved.restore_mail(self.runner, tables)
        awake = arrays.where(topology.columns["_awake"][: topology.count])
        self._gather_frontier(awake, self.runner.deliver())

    def output(self) -> Output:
        self.runner.check_parameters()
        self.failure.totals()
        topology, living = self.topology, self.topology.living()
        living = slice(topology.count) if len(living) == topology.count else living  # type: ignore[assignment]
        keys, held = topology.keys[living], topology.columns["value"][living]
        columns = values.result_columns(held, self.declaration.value, self.ids, keys)
        self.objects = None if self.declaration.is_typed else (self.ids, keys, held)
        if not isinstance(topology, Mutable):
            return Output(columns, graph=self.graph)
        self.graph = graph = topology.to_graph(self.ids)
        table = pl.DataFrame([self.ids.to_series(keys).alias("id"), *columns])
        return Output(list(build.by_vertex(graph, table)), graph=graph)

    def edge_rows(self) -> Frame | None:
        """Collective, after `output`. The edges' values, if they have any."""
        if (edges := self.topology.edge_values()) is None:
            return None
        *ends, held = edges
        columns = values.result_columns(held, self.declaration.edge_value, self.ids, ends[1])
        if self.ids.new_names:
            ends = [self.graph.ids.to_keys(self.ids.to_series(keys))[0] for keys in ends]
        rows = pl.DataFrame([*map(pl.Series, build.ENDS, ends), *columns])
        return Frame.of(self.comm, self.graph.ids, rows, build.ENDS, rows.width)
