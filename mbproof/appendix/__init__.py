"""A section for a paper: propositions about one chain, each verified before it is written."""
