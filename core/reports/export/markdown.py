"""Writes an answer's Markdown as HTML that loads nothing, and has no link that leads nowhere."""

from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape

from core.text.escapes import escape_controls, strip_escapes
from core.text.file_links import path_in
from core.text.markdown import address, parse


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        picture = tokens[idx]
        return str(escape(f"{picture.content} ({address(picture)})".lstrip()))

    def link_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        if path := path_in(address(tokens[idx])):  # The file is in the sandbox, which a browser can't reach.
            tokens[idx].attrs = {"title": path}
        return self.renderToken(tokens, idx, options, env)


_MARKDOWN = MarkdownIt("commonmark", {"html": False}, renderer_cls=_Renderer).enable(["table", "strikethrough"])


def markdown_as_html(markdown: str) -> Markup:
    text = escape_controls(strip_escapes(markdown))
    if not parse(text):  # It is too costly to lay out.
        return Markup('<p class="words">{}</p>').format(text)
    html = _MARKDOWN.render(text)
    return Markup(html.replace(' style="text-align:', ' align="'))  # The page's policy forbids inline styles.
