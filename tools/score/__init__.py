"""Scores the rules of `gpuwhy doctor` on jobs whose answer is known."""
