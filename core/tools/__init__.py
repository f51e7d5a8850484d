"""The tools, one in each file. `registry.py` lists them."""
