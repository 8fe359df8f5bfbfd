"""What the two ways to run a class have in common."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from bsp.kernels.primitives import arrays
from bsp.kernels.types import Array, Keys, Locals
from bsp.vertex.aggregates import Aggregates
from bsp.vertex.budget import Budget
from bsp.vertex.declaration import Declaration
from bsp.vertex.failure import Failure
from bsp.vertex.lists import Heap
from bsp.vertex.mail import CombinedMail, signed
from bsp.vertex.responses import Responses
from bsp.vertex.topology import Topology


class KeyedMessages(NamedTuple):
    """Messages that go by their targets' keys."""

    targets: Keys
    senders: Keys
    messages: Array


class Runner(ABC):
    """Calls the author's code for this rank's vertices, and holds their mail.

    A superstep is `begin`, then rounds of `advance`, `outgoing` and `receive`, then `deliver`.
    Exceptions in the author's code go to `failure`.
    """

    mail: CombinedMail | None = None  # if the kernels' arrays hold what was delivered last
    responses: Responses | None = None  # if the class makes requests
    words: Any = None  # the `NameWords` of a compiled class that hashes string ids
    mail_type = posted_type = np.dtype(object)  # of a message, and of what `receive` takes
    heap: Heap | None = None  # for the items of the lists in what `receive` takes
    signed = staticmethod(signed)

    def __init__(
        self, declaration: Declaration, topology: Topology, aggregates: Aggregates, failure: Failure
    ) -> None:
        self.declaration, self.topology, self.comm = declaration, topology, topology.comm
        self.aggregates, self.failure, self.ids = aggregates, failure, failure.ids
        self.frontier = arrays.positions(0)
        self.budget = Budget(self.comm)
        self.source = self  # whose last delivery the vertices read

    def compile(self, incoming: Declaration) -> None:  # noqa: B027
        """Collective. Get ready to read the mail of that phase."""

    def check_parameters(self) -> None:  # noqa: B027
        """Fail if the author's code has changed one."""

    @abstractmethod
    def initialize(self, vertices: Locals, superstep: int) -> None:
        """Collective. Give the vertices their `initial_value`."""

    @abstractmethod
    def begin(self, frontier: Locals, superstep: int) -> None:
        """Collective. `frontier` ascends, and holds all vertices that are awake or have mail."""

    @abstractmethod
    def advance(self) -> list[int]:
        """Compute for a while. Return whether there is more to do, then any counts of traffic."""

    @abstractmethod
    def outgoing(self, traffic: list[int], is_last: bool) -> KeyedMessages | None:
        """Collective. Given all ranks' counts, what must be routed now; None on all, or on none."""

    @abstractmethod
    def requests(self) -> list[dict[str, Array]]:
        """Collective. The changes to the graph that this rank's vertices asked for, by kind."""

    def free_pages(self) -> None:  # noqa: B027
        """Collective. Give back the memory of the mail, while none waits."""

    def exported(self, messages: Array, ranks: Locals) -> Array:
        """Collective. The messages as these ranks can read them."""
        return messages

    @abstractmethod
    def asked(self) -> Keys:
        """Collective. The keys whose values the frontier has requested, in its order."""

    @abstractmethod
    def receive(self, vertices: Locals, messages: Array) -> None: ...

    @abstractmethod
    def deliver(self) -> Locals | None:
        """Collective. Make the new mail readable. Return its recipients, or None for very many."""

    def has_mail(self) -> Array:
        """Flags for the own vertices, if `deliver` returned None."""
        assert self.mail is not None
        return self.mail.flags

    def still_awake(self) -> Locals:
        """Those of the frontier that did not vote to halt."""
        flags = arrays.take(self.topology.columns["_awake"], self.frontier)
        return arrays.compress(self.frontier, flags)

    def contributions(self) -> list[dict[str, Any]]:
        """Collective. What each rank added to the aggregates."""
        return self.comm.gather(self.aggregates.added)

    @abstractmethod
    def waiting(self, frontier: Locals, keep: bool = True) -> tuple[Locals, Array]:
        """Each delivered message and its recipient, in the form that `receive` takes.

        Unless they are kept, `receive` and `deliver` must follow.
        """

    def shared(self) -> dict[str, tuple[Locals, Array]]:
        """By direction, the delivered messages that are not `waiting`, each under its sender."""
        return {}

    def share_again(self, direction: str, senders: Locals, messages: Array) -> None:
        """Collective. Take back what `shared` gave."""
        raise NotImplementedError
