"""A reader for each format of dialogs and knowledge bases."""
