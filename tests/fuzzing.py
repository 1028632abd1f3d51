"""Hypothesis strategies for what reaches the product from outside."""

from hypothesis import strategies as st

ODD = st.text(st.sampled_from("a0 \0\n\x1b\ud800İß٣²%'\"\\:,=@/.-🙂"), max_size=6)
TEXT = ODD | st.text(max_size=12)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def damaged(draw, original):
    """Bytes with a few stretches cut out or overwritten."""
    marks = st.sampled_from(
        [b"", b"\xff", b"\\ud800", b"\r", b"/*", b"//", *(bytes([c]) for c in b'"\\{}[],:=#.\n\0 0')]
    )
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(original)))
        original = original[:at] + draw(marks) + original[at + draw(st.integers(0, 4)) :]
    return original
