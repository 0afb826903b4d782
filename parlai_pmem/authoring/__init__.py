"""An assistant that its builder writes: from a starter, from Rasa, or by hand."""
