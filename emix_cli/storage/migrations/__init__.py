"""Bringing what earlier releases stored up to date. No other module knows an earlier format."""

FORMAT_VERSION = 4
