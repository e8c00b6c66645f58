"""Splits a catalogue into pages."""


def page_count(items: int, per_page: int) -> int:
    """How many pages the items fill. Raises ValueError if per_page is zero.

    page_count(21, 10) == 3
    """
    if per_page < 1:
        raise ValueError("A page must hold at least one item.")
    return -(-items // per_page)


def last_page(items: list[str], per_page: int) -> list[str]:
    """The items on the last page.

    >>> last_page(["cup", "mug", "jug"], 2)
    ['jug']
    >>> last_page(["cup", "mug", "jug", "pot"], 2)
    ['jug', 'pot']
    """
    pages = [items[start : start + per_page] for start in range(0, len(items), per_page)]
    return pages[len(pages)]
