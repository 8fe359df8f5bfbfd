"""The loop over vertices and the methods of `Vertex`, as Numba compiles them for one class.

A test of a variable of the enclosing function is settled before types are, so each class gets only
the code that it needs.
"""

from typing import Any

from bsp.kernels.primitives.combiners import Combiner
from bsp.vertex.aggregates import NO_VALUE
from bsp.vertex.compiled.edge_mail import bodies
from bsp.vertex.compiled.frame import ABSORB, COMPUTE, GATHER, INITIALIZE, POST, CodeSpec
from bsp.vertex.compiled.keys import key_of
from bsp.vertex.compiled.lists import close_lists, list_bytes, use_heaps
from bsp.vertex.compiled.merging import array_merger, prefetch
from bsp.vertex.compiled.primitives import (
    append,
    call_uniform,
    field,
    frame_copies,
    merge_aggregates,
    precedes,
    span,
)
from bsp.vertex.declared_types import FLOAT, ID, Struct, Vector
from bsp.vertex.mail import SMALL

SHORT = 16  # bytes of a message that is copied as fast as it is pointed to
LISTS_AHEAD = 256  # of a vertex, which are fetched before it computes
BYTES_AHEAD = 4096  # of messages, between a prefetch and its use


def entry_point(spec: CodeSpec, cursor: Any, post: Any, absorb: Any) -> Any:
    enter, leave = frame_copies(cursor)
    is_combined = spec.declaration.message is not None and not spec.is_listed
    reads_listed, reads_combined = spec.reads == "listed", spec.reads == "combined"
    has_aggregators, unwraps = bool(spec.declaration.aggregators), spec.unwraps

    spreads_out, spreads_in = "out" in spec.spreads, "in" in spec.spreads
    initializes = spec.declaration.initializes
    fold: Any = spec.fold
    folds, reads_lists = fold is not None, spec.reads_lists
    gathers, is_elementwise = is_combined and bool(spec.shares), spec.is_elementwise
    ahead = 2 + BYTES_AHEAD // max(spec.mail.dtype.itemsize, 128)

    def gather(self: Any, vertex: int) -> None:
        run, rows = self._run, self._run.rows
        for edge in range(rows.starts[vertex], rows.stops[vertex]):
            later = rows.slots[min(edge + ahead, rows.last)]
            prefetch(rows.messages, later * rows.has_sent[later])
            slot = rows.slots[edge]
            if rows.has_sent[slot]:
                if is_elementwise:
                    absorb(self, vertex, rows.messages[slot])
                else:
                    run.arrival = rows.messages[slot]  # which the combiner may change
                    absorb(self, vertex, run.arrival)

    def initialize(self: Any) -> None:
        self.value = self.initial_value()

    def messages_of(self: Any, place: int) -> Any:
        run = self._run
        first, count = run.vertex, 0
        if reads_listed:
            first = run.inbox_starts[place]
            count = run.inbox_starts[place + 1] - first
        if reads_lists:
            for number in range(first, first + min(count, LISTS_AHEAD)):
                prefetch(run.inbox, number)
        if folds:  # in pairs, since each result is a new list
            step = 1
            while step < count:
                for left in range(first, first + count - step, 2 * step):
                    run.folded[left] = fold(run.inbox[left], run.inbox[left + step])
                step *= 2
            count = min(count, 1)
        if reads_combined:
            if run.has_flags:
                count = run.has_mail[first] & 1
            else:
                count = 1 * (run.inbox_bits[first] != run.no_mail)
        return span(run.inbox, first, count)

    def entry(address: int) -> None:
        self = enter(address)
        run = self._run
        place = run.place
        use_heaps(self)
        while run.task == COMPUTE and place < run.stop and run.quota > 0:
            vertex = run.first + place if run.is_range else run.frontier[place]
            run.vertex = run.progress[0] = vertex
            run.draws, run.halts = 0, False
            if spreads_out:
                run.outward.outbox[vertex] = run.nothing
            if spreads_in:
                run.inward.outbox[vertex] = run.nothing
            if unwraps:
                run.place = place
                self._bsp_step(bodies(messages_of(self, place)))
            else:
                self._bsp_step(messages_of(self, place))
            close_lists(self)
            run.vertices._awake[vertex] = not run.halts
            run.awake_count += not run.halts
            place += 1
        while initializes and run.task == INITIALIZE and place < run.stop:
            run.vertex = run.progress[0] = run.frontier[place]
            run.draws = 0
            initialize(self)
            close_lists(self)
            place += 1
        while run.task != COMPUTE and place < run.stop:
            if is_combined and run.task == POST:
                post(self, run.frontier[place], run.arrived[place])
            elif is_combined and run.task == ABSORB:
                posts, high = run.pages[place].posts, run.pages[place].high
                for number in range(run.pages[place].count):
                    run.arrival = posts[number].message  # where it is aligned
                    slot = run.progress[0] = high | posts[number].low
                    absorb(self, slot, run.arrival)
            elif gathers and run.task == GATHER:
                run.progress[0] = run.first + place
                gather(self, run.first + place)
            elif has_aggregators:
                merge_aggregates(self, run.others[place])
            place += 1
        run.place = place
        leave(self, address)

    entry.blames = {initialize: "initial_value"}  # type: ignore[attr-defined]
    entry.messages_of = messages_of  # type: ignore[attr-defined]
    return entry


def sending(spec: CodeSpec) -> dict[str, Any]:
    combine: Any = spec.declaration.combiner and spec.declaration.combiner.function
    is_listed = spec.is_listed
    spreads, is_sum = bool(spec.spreads), spec.kernel is Combiner.SUM
    is_float_sum = is_sum and spec.mail == FLOAT
    has_kernel, is_record = spec.kernel is not None, isinstance(spec.mail, Struct)
    # The kernels order ids by their keys, which is wrong for those that the graph lacks.
    has_new_ids = bool(spec.new_ids) and spec.mail == ID
    first_new = min(spec.new_ids, default=0)
    shares, is_signed, is_elementwise = bool(spec.shares), spec.is_signed, spec.is_elementwise
    may_change = not (is_listed or is_elementwise)  # a message, in the combiner
    is_long = spec.mail.dtype.itemsize > SHORT
    copy_array: Any = None
    merge_array: Any = None
    if isinstance(spec.mail, Vector) and spec.declaration.combiner and is_elementwise:
        copy_array = array_merger(spec.mail, None)
        merge_array = array_merger(spec.mail, spec.declaration.combiner.name)

    def sign(self: Any, entry: Any, message: Any) -> None:
        entry.sender, entry.number, entry.message = self.id, self._run.sends, message
        self._run.sends += 1

    def post(self: Any, slot: int, message: Any) -> None:
        run = self._run
        if is_listed:  # mail for own vertices is already where it will be read
            is_own = slot < run.own_count
            lane, shift = run.posts if is_own else run.forwards, run.shift if is_own else 16
            if is_signed:
                sign(self, append(lane, slot, shift, run.grow)[0], message)
            else:
                append(lane, slot, shift, run.grow)[0] = message
            run.quota -= not is_own
            return
        run.quota -= 1
        if run.is_direct:
            try:
                absorb(self, slot, message)
                return
            except Exception:  # it fails again when the round ends, as it would on threads
                run.is_direct = False
        append(run.posts, slot, run.shift, run.grow)[0] = message

    def absorb(self: Any, slot: int, message: Any) -> None:
        run = self._run
        if is_elementwise:
            if run.marked[slot]:
                merge_array(run.pending[slot], message)
            else:
                copy_array(run.pending[slot], message)
        elif has_kernel or run.marked[slot]:
            first, second = run.pending[slot], message
            if is_record and precedes(second, first):  # so that ties go one way
                first, second = second, first
            run.pending[slot] = combine(first, second)
        else:
            run.pending[slot] = message
        # A store whose address waits for a load holds up all later loads, so only few are listed.
        if run.is_sparse:
            run.reached[run.reached_count] = slot
            run.reached_count += 1 - run.marked[slot]
        run.marked[slot] = 1

    def mail(self: Any, target: Any) -> None:
        self._run.quota -= 3  # routing by id takes that much more memory
        entry = append(self._run.keyed, 0, 0, self._run.grow)[0]
        entry.target, entry.sender = target, self.id
        if is_signed:
            sign(self, entry.message, self._run.stage)
        else:
            entry.message = self._run.stage

    def send(self: Any, target: Any, message: Any) -> None:
        run = self._run
        run.stage = message
        run.quota -= list_bytes(run.stage) // SHORT
        if run.vertices._key[run.hint] == target:
            post(self, run.hint, run.stage)
        else:
            mail(self, target)

    def send_along(self: Any, edges: Any, side: Any, message: Any) -> None:
        run = self._run
        run.stage = message
        if spreads:
            value = run.stage
            if is_float_sum:
                value, can_spread = value + 0.0, True  # -0.0 stands for no mail
            elif is_sum:
                can_spread = 0 < value < SMALL
            elif has_new_ids:
                can_spread = key_of(value) < first_new
            else:
                can_spread = value < run.nothing or value > run.nothing
            if can_spread and len(edges):
                side.outbox[run.vertex] = combine(side.outbox[run.vertex], value)
                side.count += 1
                return
        if shares:  # noqa: SIM102
            if (is_long or not run.is_sparse) and len(edges) and not side.has_sent[run.vertex]:
                side.outbox[run.vertex], side.has_sent[run.vertex] = run.stage, 1
                if is_signed:
                    side.numbers[run.vertex] = run.sends
                    run.sends += 1
                side.count += len(edges)
                return
        for edge in edges:
            if may_change:
                run.stage = message
            post(self, edge._slot, run.stage)

    def send_to_neighbors(self: Any, message: Any) -> None:
        send_along(self, self.edges, self._run.outward, message)

    def send_to_in_neighbors(self: Any, message: Any) -> None:
        send_along(self, self.in_edges, self._run.inward, message)

    return {f.__name__: f for f in (post, absorb, send, send_to_neighbors, send_to_in_neighbors)}


def aggregating(spec: CodeSpec, aggregator: str) -> dict[str, Any]:
    aggregators, no_value = spec.declaration.aggregators, NO_VALUE.format(aggregator)
    cell_name = f"number_{list(aggregators).index(aggregator)}"
    combine = aggregators[aggregator][1].function
    is_array = isinstance(aggregators[aggregator][1].kind, Vector)

    def aggregate(self: Any, name: str, value: Any) -> None:
        cell = field(self._run.aggregates, cell_name)
        cell.stage = value
        if cell.has_added:
            cell.added = combine(cell.added, cell.stage)
        else:
            cell.added, cell.has_added = cell.stage, True

    def aggregated(self: Any, name: str) -> Any:
        cell = field(self._run.aggregates, cell_name)
        if not cell.has_value:
            raise ValueError(no_value)
        if is_array:
            return cell.value.copy()
        cell.reading = cell.value  # so that a change to a record reaches no other vertex
        return cell.reading

    def merge(self: Any, cells: Any) -> None:
        if field(cells, cell_name).has_added:
            aggregate(self, "", field(cells, cell_name).added)

    return {f.__name__: f for f in (aggregate, aggregated, merge)}


def vote_to_halt(self: Any) -> None:
    self._run.halts = True


def random(self: Any) -> Any:
    run = self._run
    run.draws += 1
    return call_uniform(run.uniform, run.salt, key_of(self.id), run.draws - 1)


def remove_edge(self: Any, source: Any, target: Any) -> None:
    append(self._run.edge_removals, 0, 0, self._run.grow)[0] = source, target


def remove_vertex(self: Any, id: Any) -> None:
    append(self._run.vertex_removals, 0, 0, self._run.grow)[0] = self.id, id


def add_vertex(self: Any, id: Any, value: Any = None) -> None:
    entry = append(self._run.new_vertices, 0, 0, self._run.grow)[0]
    entry.by, entry.source, entry.given = self.id, id, False
    if value is not None:
        entry.value, entry.given = value, True


def add_edge(self: Any, source: Any, target: Any, weight: float = 1.0, value: Any = None) -> None:
    entry = append(self._run.new_edges, 0, 0, self._run.grow)[0]
    entry.by, entry.source, entry.target = self.id, source, target
    entry.weight, entry.given = weight, False
    if value is not None:
        entry.edge_value, entry.given = value, True


_MUTATIONS = remove_edge, remove_vertex, add_vertex, add_edge
METHODS: dict[str, Any] = {f.__name__: f for f in (vote_to_halt, random, *_MUTATIONS)}
