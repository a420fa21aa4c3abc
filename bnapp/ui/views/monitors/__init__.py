"""The Monitors page, with one module for each tab."""
