"""Pictures, pages and other output formats."""
