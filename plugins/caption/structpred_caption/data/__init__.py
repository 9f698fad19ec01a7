"""Reading caption files and folders."""
