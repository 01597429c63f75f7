"""The Scrapy add-on: `ADDONS = {"robotsd.scrapy.Addon": 0}` and `ROBOTSD_URL`.

A request asks for its permit in the last downloader middleware (`permits`). If it is deferred, it goes back to the
scheduler, whose queue (`queue`) passes over that origin (`lanes`) until it is worth asking again.
"""

from .addon import Addon
from .errors import Forbidden, GaveUp

__all__ = ["Addon", "Forbidden", "GaveUp"]
