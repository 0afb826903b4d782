"""Drafts replies from logs in which people worded each turn anew, and labelled nothing."""
