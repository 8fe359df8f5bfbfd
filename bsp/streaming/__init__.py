"""Live graphs: feeds, snapshots, and results that follow them. Source: Kineograph (2012)."""
