"""What an order costs. All amounts are in cents."""

FREE_SHIPPING_FROM = 5000


def discounted(price: int, percent: int) -> int:
    """The price after a discount, rounded down.

    >>> discounted(2000, 25)
    1500
    """
    return price * (100 - percent) // 100


def shipping(subtotal: int) -> int:
    """The charge for delivery. Orders of 50.00 and over ship free.

    >>> shipping(1200)
    495
    >>> shipping(5000)
    0
    """
    if subtotal > FREE_SHIPPING_FROM:
        return 0
    return 495


def format_price(cents: int) -> str:
    """The amount as a customer reads it.

    >>> format_price(123456)
    '1,234.56'
    """
    return f"{cents // 100:,}.{cents % 100:02}"
