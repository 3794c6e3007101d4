"""The learning methods, one module each, and the interface that they are written against."""
