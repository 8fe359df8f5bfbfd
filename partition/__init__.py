"""How a graph is spread over ranks: the communicator, the shuffle, the CSR and the exchange plan.

Every function here that takes or holds a `Comm` is collective, unless it says otherwise.
"""
