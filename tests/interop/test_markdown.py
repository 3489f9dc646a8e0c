"""`--markdown`, as GitHub's own parser renders it."""

import subprocess
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

NAMES = [
    "</script><b>x</b> &amp; <!-- y",
    "a | b \\| c \\",
    "**bold** _it_ ~~gone~~ `code` ``",
    "[link](x) ![image](y) [^1] www.example.com https://example.com someone@example.com",
    "@team #12 `@x` @@a :smile: $x$",
    "# heading",
    "- item",
    "1. item",
    "> quote",
    "    indented",
    "---",
]
# What the command's own headings and tables are made of, and the code around one character that prevents a link.
OWN_TAGS = {"body", "p", "h4", "table", "thead", "tbody", "tr", "th", "td", "code"}


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def profile_of(name):
    """An XSpace with three spans of this name, of which the last is slow, on a thread and a plane of that name."""
    name = name.encode()
    events = [field(1, 1) + field(2, index * 10**9) + field(3, (1 + index**2) * 10**6) for index in range(3)]
    line = field(2, name) + b"".join(field(4, event) for event in events)
    metadata = field(1, 1) + field(2, field(1, 1) + field(2, name))
    return field(1, field(2, name) + field(3, line) + field(4, metadata))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("verb", ["summary", "slowest", "diff"])
def test_a_name_is_rendered_as_itself(option, tmp_path, verb, name):
    file = tmp_path / "host.xplane.pb"
    file.write_bytes(profile_of(name))
    arguments = [option("--command"), verb, *[file] * (1 + (verb == "diff")), f"--root={name}", "--markdown"]
    markdown = subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES)
    page = ElementTree.fromstring(f"<body>{html}</body>")
    assert {element.tag for element in page.iter()} <= OWN_TAGS, html
    assert all(len(code.text) == 1 for code in page.iter("code")), html
    assert name in ["".join(row[-1].itertext()) for row in page.iter("tr")], html
    assert not any("@team" in text or "#12" in text for text in page.itertext()), html
