"""The published boards, one folder each."""
