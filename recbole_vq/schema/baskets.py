"""A basket's name as a number, the same in every file and on every day."""

import hashlib


def name_number(name: str) -> int:
    """63 bits that stand for `name`."""
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def basket_number(name: str) -> int:
    """A plain whole number is itself, so baskets that were written out as numbers are read back as they were."""
    plain = name.isascii() and name.isdigit() and len(name) < 20 and str(int(name)) == name
    return int(name) if plain and int(name) < 2**63 else name_number(name)
