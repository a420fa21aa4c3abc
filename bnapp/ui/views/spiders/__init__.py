"""The views of the Spiders page."""
