"""A runner for each phase of a class. Each holds the mail that its phase sends."""

from bsp.errors import CompileError, VertexError
from bsp.kernels.primitives import arrays
from bsp.vertex.runner import Runner


class Runners:
    """Machine code depends on the type of the mail that it reads, and so on the phase before.

    Each phase is compiled at the start for its `_usual` sender, and for any other once that has
    mail for it. Methods are collective.
    """

    def __init__(self, runners: dict[str, Runner]) -> None:
        self.of, self.first = runners, next(iter(runners))
        self.current = runners[self.first]
        self._usual: dict[str, Runner] = {}

    def compile(self) -> None:
        for name in self.of:
            refusals = []
            for source in self._senders_for(name):
                try:
                    self.of[name].compile(source.declaration)
                except CompileError as refusal:
                    refusals.append(refusal)
                else:
                    self._usual[name] = source
                    break
            else:
                raise refusals[0]

    def _senders_for(self, name: str) -> list[Runner]:
        """Those whose mail a phase might read, with the one that is defined before it first."""
        runners, own = list(self.of.values()), self.of[name].declaration
        place = runners.index(self.of[name])
        earlier = (runners[place:] + runners[:place])[::-1] if own.reads_mail else []
        senders = [x for x in earlier if x.declaration.sends]
        if own.reads_edge_mail:
            senders = [x for x in senders if x.declaration.has_envelopes]
        return senders or [self.of[name]]

    def switch(self, name: str, has_mail: bool, superstep: int) -> None:
        """Make a phase the current one. `has_mail` says whether the last has any for this rank."""
        if len(self.of) == 1:
            return
        runner, source, usual = self.of[name], self.current, self._usual[name]
        declaration = runner.declaration
        if declaration.reads_mail and source is not usual:
            if not runner.comm.total(has_mail):
                usual.initialize(arrays.positions(0), superstep)  # to follow a changed graph
                usual.deliver()  # nothing, in place of what it delivered last
                source = usual
            elif declaration.reads_edge_mail and not source.declaration.has_envelopes:
                raise VertexError(
                    f"{declaration.name}.{name} reads edge_messages in superstep {superstep}, "
                    f"but the combiner of {source.declaration.phase} has merged them",
                    None,
                    superstep,
                )
            usual = source
        try:
            runner.compile(usual.declaration)
        except CompileError as refusal:
            raise CompileError(
                f"{refusal}\nIn superstep {superstep}, {name} reads what "
                f"{source.declaration.phase} has sent: {source.declaration.mail}"
            ) from None
        runner.source, self.current = source, runner
