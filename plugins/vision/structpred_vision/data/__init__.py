"""Reading masks, class tables and data folders."""
