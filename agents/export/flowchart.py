"""A decision tree as a flowchart on A4 landscape pages. A subtree that does not fit continues in another chart."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil

from .labels import format_outcome_label, format_range
from .rendering import render_template
from .text_layout import measure_text, wrap_text
from .tree_schema import Branch, TreeFile, TreeNode

# In CSS pixels, at 96 to the inch.
PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 297 * 96 / 25.4, 210 * 96 / 25.4, 36
LINE_HEIGHT, PADDING, ROW_GAP = 14, 3, 5
EDGE_WIDTH = 32  # of an edge, without its label
MAX_NAME_WIDTH, MAX_LABEL_WIDTH = 120, 180
BOLD_FACTOR = 1.15  # on the width of a name
HEADER_HEIGHT, HEADING_HEIGHT = 52, 24
MAX_CHART_HEIGHT = PAGE_HEIGHT - 2 * MARGIN - HEADER_HEIGHT - HEADING_HEIGHT
LINK_WIDTH = measure_text("Go to chart 999")


@dataclass
class Box:
    """A test, or leaves with the same decision, and the incoming edge. A test without `children` is a link."""

    node: TreeNode
    note: str
    labels: list[str]  # of the edge
    is_pruned: bool
    children: list[Box] = field(default_factory=list)
    chart_number: int = 0  # to which a link leads
    x: float = MARGIN  # of the left side
    y: float = 0  # of the centre

    @property
    def is_link(self) -> bool:
        return bool(self.node.branches) and not self.children

    @property
    def name(self) -> str:
        return self.node.experiment or self.node.decision

    @property
    def lines(self) -> list[str]:
        return [] if self.is_link else wrap_text(self.name, MAX_NAME_WIDTH)

    @property
    def label_lines(self) -> list[str]:
        labels = (f"or {label}" if index else label for index, label in enumerate(self.labels))
        return [line for label in labels for line in wrap_text(label, MAX_LABEL_WIDTH)]

    @property
    def width(self) -> float:
        widths = [measure_text(self.note), *(BOLD_FACTOR * measure_text(line) for line in self.lines)]
        return (LINK_WIDTH if self.is_link else max(widths)) + 4 * PADDING

    @property
    def height(self) -> float:
        return LINE_HEIGHT * (len(self.lines) + 1) + 2 * PADDING

    @property
    def span(self) -> float:
        """The height of the rows of this box and its descendants."""
        own_span = max(self.height, LINE_HEIGHT * len(self.label_lines) + 2 * PADDING) + ROW_GAP
        return max(own_span, sum(child.span for child in self.children))

    def set_rows(self, top: float) -> None:
        """Centre this box and its descendants in the rows from `top`."""
        self.y = top + self.span / 2
        top = self.y - sum(child.span for child in self.children) / 2
        for child in self.children:
            child.set_rows(top)
            top += child.span

    def iterate_boxes(self) -> Iterator[Box]:
        """Yield this box and its descendants, from top to bottom."""
        yield self
        for child in self.children:
            yield from child.iterate_boxes()


def render_flowchart(tree: TreeFile) -> str:
    """Return the SVG document of `tree`."""
    charts, pending, top = [], [(tree.nodes[0], 0)], float(MARGIN + HEADER_HEIGHT)
    for number, (node, source) in enumerate(pending, 1):
        root = _build_chart(tree, node)
        for link in (box for box in root.iterate_boxes() if box.is_link):
            pending.append((link.node, number))
            link.chart_number = len(pending)
        if source and top % PAGE_HEIGHT + HEADING_HEIGHT + root.span > PAGE_HEIGHT - MARGIN:
            top = ceil(top / PAGE_HEIGHT) * PAGE_HEIGHT + MARGIN
        root.set_rows(top + HEADING_HEIGHT)
        charts.append({"number": number, "source": source, "top": top, "root": root})
        top += HEADING_HEIGHT + root.span + ROW_GAP
    sizes = {"line_height": LINE_HEIGHT, "margin": MARGIN, "width": PAGE_WIDTH, "height": top + MARGIN / 2}
    return render_template("flowchart.svg", tree=tree, charts=charts, **sizes)


def _build_chart(tree: TreeFile, node: TreeNode) -> Box:
    """Return the boxes from `node` that fit on one page. The most probable tests are expanded first."""
    root = _create_box([node], [])
    links = [root] * root.is_link
    while links:
        box = max(links, key=lambda link: link.node.probability)
        box.children = _create_children(tree, box.node)
        label_width = max(measure_text(line) for child in box.children for line in child.label_lines)
        for child in box.children:
            child.x = box.x + box.width + label_width + EDGE_WIDTH
        is_too_wide = max(child.x + child.width for child in box.children) > PAGE_WIDTH - MARGIN
        if box is not root and (is_too_wide or root.span > MAX_CHART_HEIGHT):
            box.children = []
        links = [link for link in [*links, *box.children] if link.is_link and link is not box]
    return root


def _create_children(tree: TreeFile, node: TreeNode) -> list[Box]:
    """Return the boxes of the children of `node`. Leaves with the same decision share one."""
    groups: dict[int | str, list[Branch]] = {}
    for branch in node.branches:
        child = tree.nodes[branch.next]
        groups.setdefault(child.id if child.branches else child.decision, []).append(branch)
    return [_create_box([tree.nodes[each.next] for each in group], _format_labels(group)) for group in groups.values()]


def _create_box(nodes: list[TreeNode], labels: list[str]) -> Box:
    note = f"cost {nodes[0].cost:.5g}" if nodes[0].branches else _format_errors(nodes)
    return Box(nodes[0], note, labels, any(node.pruned for node in nodes))


def _format_labels(branches: list[Branch]) -> list[str]:
    """Return a label for each of `branches`, except that adjacent ranges with generated names share one."""
    labels: list[str] = []
    start = previous = None
    for branch in branches:
        label = format_outcome_label(branch.outcome, branch.over, branch.up_to)
        is_generated = label == branch.outcome and (branch.over, branch.up_to) != (None, None)
        if is_generated and start and previous and previous.up_to == branch.over:
            is_unbounded = start.over is branch.up_to is None
            labels[-1] = "any value" if is_unbounded else format_range(branch.outcome, start.over, branch.up_to)
        else:
            labels.append(label)
            start = branch if is_generated else None
        previous = branch
    return labels


def _format_errors(leaves: list[TreeNode]) -> str:
    """Return the largest error probability among `leaves`, or their largest loss if the decision is never the best."""
    error, relation = max(leaf.error_probability for leaf in leaves), "≤ " * (len(leaves) > 1)
    if error > 1 - 1e-9:
        return f"loss {relation}{max(leaf.expected_loss for leaf in leaves):.3g}"
    return "error < 0.1%" if 0 < error < 0.001 else f"error {relation}{error:.1%}"
