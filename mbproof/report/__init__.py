"""How results are shown: blocks, numbers as text, renderers and figures. It knows no result."""
