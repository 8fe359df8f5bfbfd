"""The way to return a call to NetworkX."""


class HandBack(Exception):
    """The call is a mistake or needs no work, so NetworkX is to answer it, in its own words."""
