"""Text that is hard on a chat platform, from a few characters to several messages long."""

from hypothesis import strategies as st

_PIECES = [
    *"a&`*_|~\\<>#-[]()\n ",
    "```",
    "~~~",
    "<!channel>",
    "@everyone",
    "<@301>",
    "1. ",
    "http://a.b/c_d",
    "😀",
    "\n\n",
]
TEXTS = st.builds(
    lambda pieces, repeats: "".join(pieces) * repeats,
    st.lists(st.sampled_from(_PIECES), max_size=30),
    st.sampled_from([1, 1, 10, 150]),
)
