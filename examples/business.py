"""Which patterns are peculiar to business cases that make a profit, and which to a loss?

    bsp launch -n 2 examples/business.py

The data is generated, and a ticket that concerns the delivery is planted among the losses.
"""

import numpy as np
import polars as pl
from polars import col

import bsp

CASES = 2000


def business() -> bsp.Graph:
    """Each case has an order, its invoice and a delivery, and a late one has a refund too."""
    rng = np.random.default_rng(0)
    orders = pl.DataFrame(
        {
            "no": range(CASES),
            "customer": rng.integers(50, size=CASES),
            "carrier": rng.integers(5, size=CASES),
            "revenue": rng.integers(4000, 6000, CASES),
            "expense": rng.integers(2000, 4100, CASES),
            "is_late": rng.random(CASES) < 0.3,
            "is_regular": rng.random(CASES) < 0.85,
        }
    ).with_columns(order="no", delivery="no")
    late, regular = orders.filter("is_late"), orders.filter(col("is_regular") & ~col("is_late"))

    def cases(label: str, table: pl.DataFrame, **columns) -> bsp.Vertices:
        return bsp.Vertices(label, table, id="no", columns={"superType": "'T'", **columns})

    def links(label: str, table: pl.DataFrame, source: str, target: str) -> bsp.Edges:
        ends = {"source": (source, "no"), "target": (target, target.lower())}
        return bsp.Edges(label, table, **ends, columns=[])

    return bsp.integrate(
        bsp.Vertices("Customer", range(50), columns={"superType": "'M'"}),
        bsp.Vertices("Carrier", range(5), columns={"superType": "'M'"}),
        cases("Order", orders),
        cases("Invoice", orders, revenue="revenue"),
        cases("Delivery", orders, expense="expense"),
        cases("Ticket", late, expense="revenue"),
        cases("Reorder", regular),
        links("from", orders, "Order", "Customer"),
        links("bills", orders, "Invoice", "Order"),
        links("fulfils", orders, "Delivery", "Order"),
        links("by", orders, "Delivery", "Carrier"),
        links("concerns", late, "Ticket", "Delivery"),
        links("repeats", regular, "Reorder", "Order"),
    )


cases = business().transaction_graphs()
cases = cases.aggregate({"profit": col("revenue").sum() - col("expense").sum()})
sides = {"profit": cases.select("profit >= 0"), "loss": cases.select("profit < 0")}
profit, loss = (side.frequent_subgraphs(0.7) for side in sides.values())

for name, peculiar in (("profit", profit.difference(loss)), ("loss", loss.difference(profit))):
    print(f"{len(sides[name])} cases of {name} have {len(peculiar)} patterns of their own, such as")
    for pattern in peculiar.sort_by("edge_count").top(2).heads.gather().iter_rows(named=True):
        print(f"  {pattern['frequency']:.0%}  {pattern['id']}")
