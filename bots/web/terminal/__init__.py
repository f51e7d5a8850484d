"""The page that shows a channel's live terminal."""
