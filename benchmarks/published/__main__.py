"""Rewrites the manual's tables of results, and what `emix maps` expects, from the summaries in benchmarks/results."""

from benchmarks.published.files import PAGES, up_to_date
from emix_cli.spec.measured import MEASURED

for path in MEASURED, *PAGES:
    path.write_text(up_to_date(path), "utf-8")
