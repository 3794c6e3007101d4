"""Striking the secrets that this process has seen from any text that leaves it."""

HIDDEN = "<secret>"
# A shorter one would match parts of ordinary words.
SHORTEST_SECRET = 4

_secrets: set[str] = set()


def remember_secret(value: str) -> None:
    if len(value) >= SHORTEST_SECRET and HIDDEN not in value:
        _secrets.update([value, repr(value)[1:-1]])


def redacted(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text
