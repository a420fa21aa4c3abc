// The histogram of a numeric node, and the text input for its value.

const HISTOGRAM_PADDING = 8;

// Renders `histogram` into `item`, with its title line starting at `top`.
function renderHistogram(item, histogram, top, nodeWidth, metrics, addText) {
  const [left, width] = [HISTOGRAM_PADDING, nodeWidth - 2 * HISTOGRAM_PADDING];
  const [centre, base] = [nodeWidth / 2, top + metrics.line + metrics.cell];
  const height = metrics.histogramLines * metrics.line;
  createSvgElement("rect", { class: "track", x: 4, y: top, width: nodeWidth - 8, height, rx: 3 }, item);
  const formatOutline = (heights) => {
    const steps = heights.map(
      (value, index) => `V${base - value * metrics.cell}H${left + (width * (index + 1)) / heights.length}`,
    );
    return `M${left} ${base}${steps.join("")}V${base}`;
  };
  createSvgElement("path", { class: "bar", d: formatOutline(histogram.heights) }, item);
  createSvgElement("path", { class: "outline", d: formatOutline(histogram.previous_heights) }, item);
  createSvgElement("path", { class: "outline", d: `M${left} ${base}h${width}` }, item);
  if (histogram.value !== null) {
    const fraction = (histogram.value - histogram.low) / (histogram.high - histogram.low);
    const x = left + width * Math.min(Math.max(fraction, 0), 1);
    createSvgElement("path", { class: "marker", d: `M${x} ${base}v${-metrics.cell}` }, item);
  }
  addText(item, histogram.title, { class: "summary", x: centre, y: top + metrics.line / 2 }, width);
  const [lowLabel, highLabel] = histogram.axis_labels;
  createSvgElement("text", { class: "tick", x: left, y: base + 6 }, item, lowLabel);
  createSvgElement("text", { class: "tick end", x: left + width, y: base + 6 }, item, highLabel);
  addText(item, histogram.caption, { class: "note", x: centre, y: top + height - 9 }, width + 6);
  const plotArea = { x: left, y: top + metrics.line, width, height: metrics.cell + 12 };
  createSvgElement("rect", { class: "plot-area", ...plotArea }, item);
}

// Returns the text of the value at `clientX`, rounded to the histogram's step.
function getValueAt({ low, high, step }, plotArea, clientX) {
  const { x, width } = plotArea.getBoundingClientRect();
  const value = low + ((clientX - x) / width) * (high - low);
  const index = Math.min(Math.max(Math.round(value / step), Math.ceil(low / step)), Math.floor(high / step));
  return String(Number((index * step).toPrecision(14)));
}

// A text input over a node. Enter submits its text; Escape and loss of focus discard it.
class ValueInput {
  constructor(root) {
    this.root = root;
    this.input = createHtmlElement("input", "value-input", root);
    Object.assign(this.input, { hidden: true, placeholder: "Number, then Enter", maxLength: 200 });
    this.input.onblur = () => (this.input.hidden = true);
    this.input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.key !== "Enter" && event.key !== "Escape") return;
      event.preventDefault();
      if (event.key === "Enter") this.onSubmit(this.input.value.trim());
      this.item.focus({ preventScroll: true });
    };
  }

  open(item, name, value, onSubmit) {
    Object.assign(this, { item, onSubmit });
    Object.assign(this.input, { hidden: false, value: value ?? "" });
    this.input.setAttribute("aria-label", `The value of ${name}`);
    const [box, rootBox] = [item.getBoundingClientRect(), this.root.getBoundingClientRect()];
    const maxLeft = rootBox.width - this.input.offsetWidth - 4;
    this.input.style.left = `${Math.max(Math.min(box.x - rootBox.x, maxLeft), 0)}px`;
    this.input.style.top = `${box.y - rootBox.y}px`;
    this.input.focus({ preventScroll: true });
    this.input.select();
  }
}
