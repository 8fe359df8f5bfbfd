"""Strong components by colouring, in phases that the master steers.

The smallest id floods forwards. Each vertex that kept its own then floods backwards through its
colour, and all that it reaches are its component. The rest start again.

bsp run examples/vertex/strong_components.py:StrongComponents GRAPH
"""

import bsp

RESET, FORWARD, ROOTS, BACKWARD = range(4)


class StrongComponents(bsp.Vertex):
    value_type = {"component": bsp.Id, "done": bool}
    message_type = bsp.Id
    aggregators = {
        "phase": bsp.Aggregator("max", int, persistent=True, initial=RESET),
        "sent": "any",
        "done": bsp.Aggregator("sum", int, persistent=True),
    }

    def master(self):
        phase = self.aggregated("phase")
        if self.aggregated("done") == self.num_vertices:
            self.stop()
        elif self.superstep > 0 and (phase in (RESET, ROOTS) or not self.aggregated("sent")):
            self.set_aggregate("phase", (phase + 1) % 4)
            self.wake_all()

    def compute(self, messages):
        self.vote_to_halt()
        me, phase = self.value, self.aggregated("phase")
        if me.done:
            return
        if phase == RESET:
            self.recolor(self.id)
        elif phase == FORWARD:
            if (smallest := min(messages, default=me.component)) < me.component:
                self.recolor(smallest)
        elif me.component == self.id or me.component in messages:
            me.done = True
            self.send_to_in_neighbors(me.component)
            self.aggregate("sent", self.in_degree > 0)
            self.aggregate("done", 1)

    def recolor(self, color):
        self.value.component = color
        self.send_to_neighbors(color)
        self.aggregate("sent", self.out_degree > 0)
