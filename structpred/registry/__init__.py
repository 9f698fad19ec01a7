"""Plugins, and the parts that they offer by name."""

from .discovery import HOOKS, Plugin, get, name_of, names, plugins, provider

__all__ = ["HOOKS", "Plugin", "get", "name_of", "names", "plugins", "provider"]
