"""Find and fetch the packages that Intel attaches to its releases on GitHub."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import BaseModel, TypeAdapter
from settings import FetchError, UnusableError

from bisector.downloads import DownloadError, download, get

DRIVER, COMPILER = "intel/compute-runtime", "intel/intel-graphics-compiler"


class Asset(BaseModel):
    name: str
    browser_download_url: str
    digest: str | None = None


class Release(BaseModel):
    tag_name: str
    body: str | None = None
    assets: list[Asset]


def _ask(url: str, media: str = "application/vnd.github+json") -> tuple[bytes, str | None] | None:
    """Give the API's answer, and the address of its next page."""
    headers = {"Accept": media}
    if token := os.environ.get("GITHUB_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    try:
        response = get(url, headers)
    except DownloadError as error:
        raise FetchError(f"{error}; a GITHUB_TOKEN raises GitHub's limit") from None
    return (response.content, response.links.get("next", {}).get("url")) if response else None


def releases(project: str) -> Iterator[Release]:
    url: str | None = f"{os.environ['GITHUB']}/repos/{project}/releases?per_page=100"
    while url:
        page, url = _ask(url) or (b"[]", None)
        yield from TypeAdapter(list[Release]).validate_json(page)


def release(project: str, tag: str) -> Release | None:
    answer = _ask(f"{os.environ['GITHUB']}/repos/{project}/releases/tags/{quote(tag)}")
    return Release.model_validate_json(answer[0]) if answer else None


def pinned(manifest: str, project: str) -> str | None:
    match = re.search(
        rf"^ +{project}:\n(?: {{4,}}.*\n)*? +revision: *(\S+)", manifest, re.MULTILINE
    )
    return match[1] if match else None


def igc_for(driver: Release) -> Release:
    """Take the IGC that the release's notes link to, or else the one that its manifest pins."""
    linked = re.search(rf"{COMPILER}/releases/download/([^/\s]+)/", driver.body or "")
    tag = unquote(linked[1]) if linked else None
    if tag is None:
        path = f"repos/{DRIVER}/contents/manifests/manifest.yml?ref={quote(driver.tag_name)}"
        manifest = _ask(f"{os.environ['GITHUB']}/{path}", "application/vnd.github.raw+json")
        tag = pinned(manifest[0].decode(), "igc") if manifest else None
    if tag is None or not (found := release(COMPILER, tag)):
        raise UnusableError(f"no IGC was released for {driver.tag_name}")
    return found


def fetch(of: Release, packages: str, cache: Path) -> list[Path]:
    """Download the packages whose names match a pattern, unless they are in the cache."""
    paths = []
    for asset in of.assets:
        if re.fullmatch(rf"(?:{packages})_[^/]*\.deb", asset.name):
            path = cache / quote(of.tag_name, safe="") / asset.name
            try:
                if not path.exists():
                    checksum = asset.digest or _listed_sum(of, asset.name)
                    print("fetching", asset.name, "" if checksum else "(it has no sum)", flush=True)
                    if not download(asset.browser_download_url, path, checksum):
                        raise FetchError(f"{asset.browser_download_url} is listed, but not there")
            except DownloadError as error:
                raise FetchError(str(error)) from None
            paths.append(path)
    return paths


def _listed_sum(of: Release, name: str) -> str:
    for asset in of.assets:
        listing = get(asset.browser_download_url) if asset.name.endswith(".sum") else None
        line = rf"^([0-9a-f]{{64}}) +\*?{re.escape(name)}\s*$"
        if match := re.search(line, listing.text if listing else "", re.MULTILINE):
            return f"sha256:{match[1]}"
    return ""
