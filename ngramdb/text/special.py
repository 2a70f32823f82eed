"""The three words that every vocabulary begins with."""

WordId = int

UNK, BOS, EOS = 0, 1, 2
SPECIAL_WORDS = ("<unk>", "<s>", "</s>")
OTHER_UNK = "<UNK>"
"""Other tools take it for `<unk>`."""
