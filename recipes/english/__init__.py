"""Rebuilds the bundled English parsers. README.md has the steps."""
