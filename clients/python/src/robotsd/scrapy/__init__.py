"""The Scrapy add-on: `ADDONS = {"robotsd.scrapy.Addon": 0}` and `ROBOTSD_URL`.

The path of a request:

1. `queue` keeps it with the others of its origin, and `gates` lets one of them at a time into the downloader.
2. The last downloader middleware (`permits`) asks for its permit, in a call shared with other origins (`batcher`).
3. If it has to wait, it goes back to the `scheduler`, where it holds no download slot. Meanwhile a call of its own
   waits at the service (`turns`). When that ends, the request is the next to enter the downloader.
4. It is downloaded within its lease and the permit is released. Then `pages` obeys what the page itself says.
"""

from .addon import Addon
from .errors import Forbidden, GaveUp

__all__ = ["Addon", "Forbidden", "GaveUp"]
