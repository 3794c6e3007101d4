"""Numbers as text, rounded so that they still say what the exact ones do."""

import re

# A figure that needs more than these to tell it from its threshold differs from it only by the error of floats.
MOST_EXTRA_DIGITS = 10


def rounded(value: float, form: str, threshold: float = 0) -> str:
    """`form` is as `format` takes it. Digits are added until the text is on the value's side of `threshold`."""
    start, digits, kind = re.split(r"\.(\d+)", form.replace("z", ""))
    for precision in range(int(digits), int(digits) + MOST_EXTRA_DIGITS):
        text = format(value, f"{start}.{precision}{kind}")
        shown = float(text.replace(",", ""))
        if min(shown, value) > threshold or max(shown, value) < threshold:
            return text
    return format(threshold, f".{digits}{kind}")


def short_count(count: int) -> str:
    for size, letter in (10**6, "M"), (10**3, "k"):
        if count >= size and count % (size // 100) == 0:
            return f"{count / size:g}{letter}"
    return f"{count:,}"
