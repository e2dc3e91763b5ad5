"""The exam: cases x conditions x repeats, scored by answer keys that no role can see."""
