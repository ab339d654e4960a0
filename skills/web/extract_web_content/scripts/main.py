"""Turns a web page into Markdown: arguments on stdin, one JSON value on stdout."""

import json
import sys
from datetime import datetime

import httpx
import trafilatura
from bs4.dammit import UnicodeDammit

HTML_TYPES = {"text/html", "application/xhtml+xml"}
MAX_BYTES = 10_000_000
SUMMARY_LENGTH = 600
TIMEOUT_SECONDS = 15


class SkillError(Exception):
    def __init__(self, code: str, message: str, retryable: bool = False) -> None:
        self.reply = {
            "status": "error",
            "error_code": code,
            "message": message,
            "retryable": retryable,
        }


def read_html(response: httpx.Response) -> str:
    """Checks the headers first, so that nothing but a page is downloaded."""
    status = response.status_code
    answer = f"{response.url} answered {status} {response.reason_phrase}."
    if status in (404, 410):
        raise SkillError("NOT_FOUND", f"{answer} Check the address.")
    if status in (408, 429) or response.is_server_error:
        raise SkillError("API_ERROR", f"{answer} Try again later.", retryable=True)
    if not response.is_success:
        raise SkillError(
            "API_ERROR", f"{answer} Ask for a page that is open to everyone."
        )
    content_type = response.headers.get("content-type", "text/html")
    kind = content_type.partition(";")[0].strip().lower()
    if kind not in HTML_TYPES:
        raise SkillError(
            "PARAM_ERROR", f"{response.url} is {kind}, not HTML. Ask for a web page."
        )

    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise SkillError(
                "PARAM_ERROR", "The page is over 10 MB. Ask for a smaller one."
            )
    # Given bytes, trafilatura would guess their charset even when the page declares it.
    declared = [response.charset_encoding] if response.charset_encoding else []
    page = UnicodeDammit(bytes(body), user_encodings=declared, is_html=True)
    return page.unicode_markup or ""


def fetch(url: str) -> tuple[str, str]:
    """Returns the address after any redirects, and the HTML there."""
    try:
        with httpx.stream(
            "GET", url, follow_redirects=True, timeout=TIMEOUT_SECONDS
        ) as response:
            return str(response.url), read_html(response)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError) as error:
        message = f"Cannot read {url!r}. Give a full address that starts with http:// or https://."
        raise SkillError("PARAM_ERROR", message) from error
    except httpx.TimeoutException as error:
        message = f"{url} was silent for {TIMEOUT_SECONDS} seconds. Try again later."
        raise SkillError("TIMEOUT_ERROR", message, retryable=True) from error
    except httpx.HTTPError as error:
        message = (
            f"Could not fetch {url}: {error}. Check the address and the connection."
        )
        raise SkillError(
            "API_ERROR", message, isinstance(error, httpx.NetworkError)
        ) from error


def shorten(text: str, limit: int) -> str:
    """Cuts at the end of a paragraph, unless that would waste half of the room."""
    if len(text) <= limit:
        return text
    paragraphs = text[:limit].rpartition("\n\n")[0]
    return paragraphs if len(paragraphs) > limit / 2 else text[: limit - 1] + "…"


def extract(url: str, max_length: int, mode: str) -> dict[str, object]:
    source, html = fetch(url.strip())
    markdown = trafilatura.extract(
        html,
        url=source,
        output_format="markdown",
        include_links=True,
        include_comments=False,
    )
    if not markdown:
        message = f"{source} has no readable text, and may need JavaScript. Ask for another page."
        raise SkillError("NOT_FOUND", message)
    limit = min(max_length, SUMMARY_LENGTH) if mode == "summary" else max_length
    return {
        "title": trafilatura.extract_metadata(html, extensive=False).title or source,
        "markdown": shorten(markdown, limit),
        "truncated": len(markdown) > limit,
        "source": source,
        "fetched_at": datetime.now().astimezone().isoformat(timespec="seconds"),
    }


if __name__ == "__main__":
    try:
        print(json.dumps(extract(**json.load(sys.stdin.buffer))))
    except SkillError as error:
        print(json.dumps(error.reply))
