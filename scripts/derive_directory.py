#!/usr/bin/env python3
"""Derive src/owner/directory/crawlers.csv from the two public lists that NOTICE credits.

Only names, operators and categories are taken from them. The table goes to standard output.
"""

import argparse
import csv
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict
from urllib.parse import urlsplit


class AiEntry(TypedDict):
    """An entry of ai.robots.txt, whose key is the token."""

    operator: str
    function: str


class HeaderEntry(TypedDict, total=False):
    """An entry of crawler-user-agents: a regular expression and headers that it matches."""

    pattern: str
    instances: list[str]
    tags: list[str]
    url: str


@dataclass
class Crawler:
    """A row of the table."""

    token: str
    operator: str
    category: str


TOKEN = re.compile(r"[A-Za-z0-9][\w.-]*[A-Za-z0-9]( [A-Za-z][\w-]*){0,3}", re.ASCII)

# Words that occur in too many other headers to name one crawler.
COMMON_WORDS = {"bot", "code", "crawler", "fetch", "mozilla", "operator", "spider"}

# An entry with several tags gets the first that fits, so that no AI preset blocks a search engine.
TAGS = {
    "advertising": "advertising",
    "search-engine": "search_engine",
    "ai-crawler": "ai_other",
    "social-preview": "social_preview",
    "feed-reader": "feed_reader",
    "archiver": "archiver",
    "academic": "academic",
    "seo": "seo",
    "monitoring": "monitoring",
    "scanner": "scanner",
    "http-library": "tool",
    "browser-automation": "tool",
}

# The first expression found in an AI crawler's stated function gives its category.
FUNCTIONS = {
    r"^AI (Assistants|Agents|Coding Agents)$|\bprompts\b|user queries": "ai_assistant",
    r"\btrain|AI Data Scraper|LLM Scraper|in LLMs|data ?sets|open crawl|Data is sold": "ai_training",
    r"\bsearch\b": "ai_search",
}

# Where a list's wording or tag misleads. Blocking Applebot or facebookexternalhit costs search results and previews.
CATEGORIES = {
    "applebot": "search_engine",
    "applebot-extended": "ai_training",
    "facebookexternalhit": "social_preview",
    "lightpanda": "tool",
    "petalbot": "search_engine",
    "scrapy": "tool",
}

# One spelling for the operators of many crawlers, by what their tokens contain.
OPERATORS = {
    r"google|^gemini|^notebooklm|^cloudvertex": "Google",
    r"^(bing|msnbot|adidxbot|azure)": "Microsoft",
    r"^(yandex|yadirect)": "Yandex",
    r"^(claude|anthropic)": "Anthropic",
    r"^(amazon|amzn)": "Amazon",
    r"^applebot": "Apple",
    r"^(meta-|facebook)": "Meta",
    r"^baidu": "Baidu",
    r"^duck(duck|assist)": "DuckDuckGo",
    r"^ahrefs": "Ahrefs",
    r"^semrush": "Semrush",
    r"^mistralai": "Mistral AI",
}

# Sites that describe or host other people's crawlers.
THIRD_PARTIES = re.compile(
    r"datadome|knownagents|darkvisitors|github|gitlab|sourceforge|useragent|user-agent|udger|radar\.cloudflare"
    r"|wikipedia|web\.archive|npmjs|pypi|readthedocs|(code|sites)\.google|bit\.ly|webmasterworld|stackoverflow|blogspot"
)

# Neither list records these. They are from the crawler documentation of Google, Bing and Yandex.
FALLBACKS = {
    "googlebot-image": "Googlebot",
    "googlebot-video": "Googlebot",
    "googlebot-news": "Googlebot",
    "google-inspectiontool": "Googlebot",
    "google-cloudvertexbot": "Googlebot",
    "googleother-image": "GoogleOther",
    "googleother-video": "GoogleOther",
    "bingbot": "msnbot",
    "yandexbot": "Yandex",
}


def ai_operator(text: str) -> str:
    """Return the name at the start of a free-text operator field, if there is one."""
    if link := re.match(r"\[([^]]+)\]", text):
        return link[1]
    name = re.split(r",| \(| (?:that|to) ", text.removeprefix("the Chinese company "))[0]
    is_name = len(name.split()) <= 3 and not re.match(r"Unclear|Unknown|http", name)
    return name if is_name else ""


def from_ai_list(entries: dict[str, AiEntry]) -> Iterator[Crawler]:
    """Yield each key without its version."""
    for key, entry in entries.items():
        function = entry["function"]
        fitting = (category for words, category in FUNCTIONS.items() if re.search(words, function, re.IGNORECASE))
        yield Crawler(re.sub(r"[/ ][\d.]+$", "", key), ai_operator(entry["operator"]), next(fitting, "ai_other"))


def site_of(url: str) -> str:
    """Return the site that documents a crawler, which stands for its operator."""
    host = urlsplit(url).hostname or ""
    if THIRD_PARTIES.search(host):
        return ""
    return re.sub(r"^(www|docs?|help\d?|support|developers?|api|app|about|blog)\.(?=.*\.)", "", host)


def tokens_of(entry: HeaderEntry) -> Iterator[str]:
    """Yield the names that an entry's headers bear out. A pattern alone may be any fragment of a header."""
    pattern = entry["pattern"]
    literal = re.sub(r"\\/$|^\^|\$$", "", pattern)
    for header in entry["instances"]:
        # A few instances are guesses in prose.
        if header.startswith("Likely "):
            continue
        product = re.split(r"[/(;),]", header.split("compatible;", 1)[-1])[0].strip()
        # Yandex's crawlers share one entry, which matches the address in their headers.
        if re.search(pattern, f"{product}/") or pattern.startswith("yandex"):
            yield re.sub(r"[ -]v?\d+\.\d.*", "", product)
        if re.fullmatch(r"[\w-]+", literal) and re.search(rf"(^|[ (;]){literal}($|[ /;)])", header):
            yield literal
    if not entry["instances"] and re.fullmatch(r"[\w-]+(bot|spider|crawler)", literal, re.IGNORECASE):
        yield literal


def from_header_list(entries: list[HeaderEntry]) -> Iterator[Crawler]:
    """Yield the crawlers that name themselves in a header."""
    for entry in entries:
        category = next(category for tag, category in TAGS.items() if tag in entry["tags"])
        for token in tokens_of(entry):
            yield Crawler(token, site_of(entry.get("url", "")), category)


def merge(crawlers: list[Crawler]) -> list[Crawler]:
    """Return one row per token, in order. Earlier facts win, and later ones fill gaps."""
    merged: dict[str, Crawler] = {}
    for crawler in crawlers:
        key = crawler.token.lower()
        if TOKEN.fullmatch(crawler.token) and key not in COMMON_WORDS:
            kept = merged.setdefault(key, crawler)
            known = (name for words, name in OPERATORS.items() if re.search(words, key))
            kept.operator = next(known, kept.operator or crawler.operator)
            kept.category = CATEGORIES.get(key, kept.category)
    # A name also applies to its first word, so "Google Favicon" would reach a crawler called "Google".
    return [merged[key] for key in sorted(merged) if " " not in key or key.split()[0] not in merged]


def main() -> None:
    """Read both lists and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ai_list", type=Path, help="robots.json of ai.robots.txt")
    parser.add_argument("header_list", type=Path, help="crawler-user-agents.json")
    arguments = parser.parse_args()
    crawlers = [
        *from_ai_list(json.loads(arguments.ai_list.read_bytes())),
        *from_header_list(json.loads(arguments.header_list.read_bytes())),
        # The token that Yandex's crawlers share is in no header.
        Crawler("Yandex", "Yandex", "search_engine"),
    ]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["token", "operator", "category", "fallback"])
    for crawler in merge(crawlers):
        table.writerow([crawler.token, crawler.operator, crawler.category, FALLBACKS.get(crawler.token.lower(), "")])


if __name__ == "__main__":
    main()
