"""Jobs whose reports and traces are tested, and a reader for the page."""

import json
from html.parser import HTMLParser

from tests.cli.program import SCENARIOS, ScratchCase, result

LLAMA = {
    "model_type": "llama",
    "vocab_size": 4000,
    "hidden_size": 256,
    "intermediate_size": 688,
    "num_attention_heads": 4,
    "num_hidden_layers": 3,
}
JOB = {
    "model": {"config": LLAMA},
    "cluster": {"gpu": "H100", "gpus_per_node": 4},
    "parallel": {"wrap": {"classes": ["LlamaDecoderLayer"]}},
    "train": {"batch": 4, "seq_len": 512},
}
HANG = {"program": [{"step": {"repeat": 20, "accumulate": 7}}, {"eval": {"ranks": [0, 1, 3]}}]}
OUT_OF_MEMORY = {"train.batch": 4096}

# A printed model takes any name, and a title any text.
MARKUP = '</title></svg></style><script>alert("x")</script><img src=x onerror=alert(1)>&lt;'
TAG = "<b>&x"
NAMED = {
    "title": MARKUP + "\x1b[31m\u202e",
    "model": {"tree": f"Net(\n  ({TAG}): Linear(in_features=8, out_features=8, bias=True)\n)"},
    "parallel.wrap": {"classes": ["Linear"]},
    "program": ["step", {"eval": {"ranks": 0}}],
}


class DrawingCase(ScratchCase):
    def draw(self, option, settings=None, *more, scenario=None, command="check", np=None, job=JOB):
        """The result, and the path that `option` wrote."""
        job = SCENARIOS / f"{scenario}.yaml" if scenario else self.write(job)
        path = self.folder / f"report-{len(list(self.folder.iterdir()))}"
        return result(command, job, option, path, *more, settings=settings, np=np), path


def read_traces(folder):
    return {path.name: json.loads(path.read_text()) for path in sorted(folder.iterdir())}


def spans(trace, *categories):
    return [e for e in trace["traceEvents"] if e["ph"] == "X" and e["cat"] in categories]


class Element:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    @property
    def text(self):
        return "".join(c if isinstance(c, str) else c.text for c in self.children)

    def all(self, tag=None, style=None):
        """Its descendants, in the page's order."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                styles = [None, *child.attributes.get("class", "").split()]
                found += [child] * (tag in (None, child.tag) and style in styles)
                found += child.all(tag, style)
        return found

    def section(self, name):
        return next((e for e in self.all("section") if e.attributes.get("id") == name), None)


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element(None, {})]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, attributes)
        self.open[-1].children.append(element)
        self.open += [element] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag, f"</{tag}> closes another element"

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read_page(path):
    parser = _Parser()
    parser.feed(path.read_text())
    (root,) = parser.open
    return root
