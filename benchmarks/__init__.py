"""Measures Pinnpoint against the truth and against its peers. `docs/performance.md` gives the method."""
