import random

from fixtures import Service
from robotsd import Client
from robotsd.scrapy.pages import could_say_nofollow

PARTS = [
    ["", "<p>content='", '<p>content="', "content=", "İ<!-- content=x -->"],
    ["<meta name=robots ", "<META name='TestBot'\n", '<meta title=">"name="robots"', "<meta name='robots'/"],
    ["content=", "CONTENT = ", "content\n=\t"],
    ['"{}"', "'{}'", "{}"],
    ["", "noindex,", "a>b,", "it's,", "x\u00a0", "x " * 600],
    ["nofollow", "NoNe", "&#110;ofollow", "n&#X4F;ne", "non&#101", "follow"],
]


def test_no_page_that_says_nofollow_is_spared_the_call(service: Service) -> None:
    choose = random.Random(1).choice
    refusals = 0
    with Client("TestBot", service.url) as client:
        for _ in range(1000):
            before, tag, name, quotes, filler, word = map(choose, PARTS)
            html = f"{before}{tag}{name}{quotes.format(filler + word)}>"
            if not client.page("http://site.localhost/", html=html, site_files=False)["follow"]:
                refusals += 1
                assert could_say_nofollow(html), html
    assert refusals > 400


def test_an_ordinary_page_is_spared_the_call() -> None:
    assert not could_say_nofollow('<meta name=robots content="index, follow"><a rel=nofollow style="display:none">')


def test_a_page_that_is_costly_to_scan_is_left_to_the_service() -> None:
    assert could_say_nofollow("content=& " * 1000)
