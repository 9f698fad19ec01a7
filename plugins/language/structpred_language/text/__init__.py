"""From files, pipes and strings to the sentences that the parser takes."""
