from shop.paging import page_count
from shop.prices import discounted, format_price, shipping


def test_discount():
    assert discounted(999, 10) == 899


def test_shipping():
    assert shipping(4999) == 495
    assert shipping(9000) == 0


def test_format():
    assert format_price(5) == "0.05"


def test_page_count():
    assert page_count(20, 10) == 2
