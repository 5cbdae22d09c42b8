"""Characters that occur in numbers, shared by the option parsers and the table readers."""

MINUS_SIGNS = "−–—‐－"
SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
MULTIPLICATION_SIGNS = "×x*·"  # as in 2×10³
GROUP_SEPARATORS = "'’ "  # between thousands, besides a point or a comma
CURRENCY_SYMBOLS = "$£¥฿৳￥" + "".join(map(chr, range(ord("₠"), ord("₿") + 1)))

# The power of ten that each suffix stands for.
MAGNITUDE_EXPONENTS = {"k": 3, "thousand": 3, "million": 6, "mn": 6, "billion": 9, "bn": 9}

# For `str.translate`: typographic signs and spaces as ASCII, and direction marks deleted.
ASCII_TRANSLATION = str.maketrans(
    dict.fromkeys(MINUS_SIGNS, "-")
    | dict.fromkeys("\xa0\u2007\u2009\u202f", " ")
    | {"．": ".", "٫": ".", "٬": ",", "％": "%"}
    | dict.fromkeys("\u200e\u200f\u061c", "")
)
