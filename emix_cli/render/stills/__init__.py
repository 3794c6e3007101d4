"""Figures for papers, drawn with matplotlib so that a PDF is of vectors and text."""
