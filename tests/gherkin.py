"""The scenarios of a folder of Gherkin files, with each outline expanded."""

import re
import textwrap
from dataclasses import dataclass, field

BLOCK = re.compile(r'^[ \t]*"""\n(.*?)^[ \t]*"""|([^\n]+)', re.DOTALL | re.MULTILINE)
ESCAPES = {"n": "\n", "|": "|", "\\": "\\"}


@dataclass
class Step:
    words: str
    text: str = ""
    table: list = field(default_factory=list)

    def filled(self, example):
        def fill(text):
            return re.sub(r"<(\w+)>", lambda x: example.get(x[1], x[0]), text)

        return Step(fill(self.words), fill(self.text), [[*map(fill, row)] for row in self.table])


def scenarios(folder):
    """Each one's name and steps."""
    for path in sorted(folder.rglob("*.feature")):
        background, *others = _sections(path.read_text())
        for name, steps in others:
            steps = background[1] + steps
            head, *examples = steps.pop().table if steps[-1].words == "Examples:" else [[], []]
            for example in examples:
                given = dict(zip(head, example, strict=True))
                yield f"{path.stem} {name}", [step.filled(given) for step in steps]


def _sections(text):
    sections = [("", [])]
    for quoted, line in BLOCK.findall(text):
        steps, line = sections[-1][1], line.strip()
        if quoted:
            steps[-1].text = textwrap.dedent(quoted).strip()
        elif line.startswith("Scenario"):
            sections.append((line.partition(": ")[2], []))
        elif line.startswith("|"):
            cells = re.findall(r"\|((?:\\.|[^|\\])*)(?=\|)", line)
            row = [re.sub(r"\\(.)", lambda x: ESCAPES.get(x[1], x[0]), x.strip()) for x in cells]
            steps[-1].table.append(row)
        elif line.startswith(("Given ", "When ", "Then ", "And ", "Examples:")):
            steps.append(Step(line.split(" ", 1)[-1]))
    return sections
