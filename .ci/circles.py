"""Fail if some files import each other in a circle, also inside functions or for types alone."""

from graphlib import TopologicalSorter

import grimp

imports = grimp.build_graph("bsp", cache_dir=None)
TopologicalSorter(
    {module: imports.find_modules_directly_imported_by(module) for module in imports.modules}
).prepare()
