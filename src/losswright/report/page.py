"""The report as one offline HTML page."""

import html
from collections.abc import Mapping
from typing import Any


def render_page(summary: Mapping[str, Any], details: Mapping[str, Any]) -> str:
    """The page for a study's summary and details."""
    return f'<!doctype html><meta charset="utf-8"><p>{html.escape(summary["verdict"])}</p>'
