"""Text with a remark in brackets. It keeps its two parts, so that a narrow column can stack them."""

from typing import Self


class Remarked(str):
    main: str
    remark: str

    def __new__(cls, main: str, remark: str = "") -> Self:
        text = super().__new__(cls, f"{main} ({remark})" if remark else main)
        text.main, text.remark = main, remark
        return text
