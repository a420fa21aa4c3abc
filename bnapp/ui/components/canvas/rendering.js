// Renders node and arc descriptions as SVG. Names are only ever inserted as text nodes.

function createSvgElement(tag, attributes, parent, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  parent?.append(element);
  return element;
}

function createHtmlElement(tag, className, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

function createButton(parent, textContent, label, onclick) {
  const button = createHtmlElement("button", "", parent);
  button.setAttribute("aria-label", label);
  Object.assign(button, { type: "button", title: label, textContent, onclick });
}

const textContext = document.createElement("canvas").getContext("2d");

function truncateText(text, maxWidth, font) {
  // No glyph is much wider than the font size, so a short text needs no measurement.
  if (text.length * 15 <= maxWidth) return text;
  if (textContext.font !== font) textContext.font = font;
  const isTooWide = (candidate) => textContext.measureText(candidate).width > maxWidth;
  if (!isTooWide(text)) return text;
  const characters = [...text].slice(0, 60);
  while (characters.length > 1 && isTooWide(characters.join("") + "…")) characters.pop();
  return characters.join("") + "…";
}

function formatTranslation([x, y, width, height]) {
  return `translate(${x - width / 2} ${y - height / 2})`;
}

function renderNode(node, { enabled, metrics }, fontFamily) {
  const [, , width, height] = node.box;
  const isCard = node.bars || node.histogram;
  const classes = ["node", node.colour && "coloured", node.dashed && "dashed", isCard && "card"];
  const group = createSvgElement("g", {
    class: classes.filter(Boolean).join(" "),
    transform: formatTranslation(node.box),
    "data-name": node.name,
  });
  if (node.colour) group.style.setProperty("--colour", node.colour);
  const addText = (parent, text, attributes, maxWidth, font = "12px") => {
    const truncatedText = truncateText(text, maxWidth, `${font} ${fontFamily}`);
    createSvgElement("text", attributes, parent, truncatedText);
  };
  const addItem = (className, label, isInteractive) => {
    const role = isInteractive ? "button" : "img";
    const attributes = { class: `item ${className}`, role, tabindex: -1, "aria-label": label };
    const item = createSvgElement("g", attributes, group);
    createSvgElement("title", {}, item, label);
    return item;
  };

  const description = [node.name, node.note, node.tag].filter(Boolean).join(", ");
  const header = addItem("header", description, enabled.node || enabled.arc);
  createSvgElement("rect", { class: "box", width, height, rx: isCard ? 7 : 12 }, header);
  const x = width / 2;
  addText(header, node.name, { class: "name", x, y: metrics.title / 2 + 2 }, width - 12, "600 14px");
  let top = metrics.title;
  if (node.note) {
    addText(header, node.note, { class: "note", x, y: top + 7 }, width - 10);
    top += metrics.line;
  }
  if (node.histogram) {
    const { title, caption, value } = node.histogram;
    const label = [`${node.name} ${title}`, caption].filter(Boolean).join(", ");
    const item = addItem(value === null ? "histogram" : "histogram selected", label, enabled.value);
    item.dataset.state = "";
    renderHistogram(item, node.histogram, top, width, metrics, addText);
    top += metrics.histogramLines * metrics.line;
  }
  const trackWidth = width - 8;
  for (const barValues of node.bars ?? []) {
    const [state, isSelected, probability, text, previousProbability, previousText] = barValues;
    const label = `${node.name} = ${state}: ${text}${previousText ? `, was ${previousText}` : ""}`;
    const row = addItem(isSelected ? "state selected" : "state", label, enabled.state);
    row.dataset.state = state;
    if (enabled.state) row.setAttribute("aria-pressed", isSelected);
    const bar = { x: 4, y: top + 0.5, height: metrics.line - 1, rx: 3 };
    createSvgElement("rect", { class: "track", width: trackWidth, ...bar }, row);
    createSvgElement("rect", { class: "bar", width: probability * trackWidth, ...bar }, row);
    if (previousText) {
      const tick = `M${4 + previousProbability * trackWidth} ${top + metrics.line - 5}l3 4.5h-6z`;
      createSvgElement("path", { class: "previous", d: tick }, row);
    }
    const y = top + metrics.line / 2;
    addText(row, state, { x: 8, y }, width - 54);
    createSvgElement("text", { class: "probability", x: width - 8, y }, row, text);
    top += metrics.line;
  }
  if (node.footnote) addText(header, node.footnote, { class: "note", x, y: top + 9 }, width);
  if (node.tag) createSvgElement("text", { class: "tag", x: 2, y: height + 9 }, group, node.tag);
  if (enabled.arc) {
    const transform = `translate(${width - 4} ${height})`;
    const handle = createSvgElement("g", { class: "handle", transform }, group);
    createSvgElement("title", {}, handle, `Draw an arc from ${node.name}`);
    createSvgElement("circle", { class: "hit-area", r: 15 }, handle);
    createSvgElement("circle", { r: 8 }, handle);
    createSvgElement("path", { d: "M-4 0h8M0 -4v8" }, handle);
  }
  return group;
}

// Updates `target` in place to match `source`, which avoids most style and layout recalculation.
function patchElement(target, source) {
  if (target.nodeType === Node.TEXT_NODE) {
    if (target.data !== source.data) target.data = source.data;
    return;
  }
  for (const name of target.getAttributeNames()) {
    if (!source.hasAttribute(name)) target.removeAttribute(name);
  }
  for (const { name, value } of source.attributes) {
    if (target.getAttribute(name) !== value) target.setAttribute(name, value);
  }
  const [oldChildren, newChildren] = [[...target.childNodes], [...source.childNodes]];
  newChildren.forEach((child, index) => {
    const oldChild = oldChildren[index];
    if (!oldChild) target.append(child);
    else if (oldChild.nodeName !== child.nodeName) oldChild.replaceWith(child);
    else patchElement(oldChild, child);
  });
  for (const child of oldChildren.slice(newChildren.length)) child.remove();
}

// Returns the point at `distance` along a segment, limited to `maxFraction` of its length.
function interpolatePoint([x0, y0], [x1, y1], distance, maxFraction = 0.5) {
  const fraction = Math.min(distance / (Math.hypot(x1 - x0, y1 - y0) || 1), maxFraction);
  return [x0 + (x1 - x0) * fraction, y0 + (y1 - y0) * fraction];
}

function renderArc(arc, { enabled }) {
  const group = createSvgElement("g", { class: arc.dashed ? "arc dashed" : "arc" });
  [group.dataset.start, group.dataset.end] = arc.ends;
  if (arc.colour) group.style.setProperty("--colour", arc.colour);
  const name = arc.ends.join(arc.directed ? " → " : " – ");
  createSvgElement("title", {}, group, arc.note ? `${name}: ${arc.note}` : name);
  const points = [...arc.points];
  if (arc.directed) {
    const tip = points.pop();
    const base = interpolatePoint(tip, points.at(-1), 7.5 + arc.width, 0.95);
    const [dx, dy] = [(tip[0] - base[0]) * 0.45, (tip[1] - base[1]) * 0.45];
    const d = `M${tip}L${base[0] - dy} ${base[1] + dx}L${base[0] + dy} ${base[1] - dx}z`;
    createSvgElement("path", { class: "arrow", d }, group);
    points.push(base);
  }
  const curves = points.slice(1, -1).map((corner, index) => {
    const start = interpolatePoint(corner, points[index], 24);
    return `L${start}Q${corner} ${interpolatePoint(corner, points[index + 2], 24)}`;
  });
  const d = `M${points[0]}${curves.join("")}L${points.at(-1)}`;
  createSvgElement("path", { class: "line", d, "stroke-width": arc.width }, group);
  if (enabled.arc && arc.exists) createSvgElement("path", { class: "hit-area", d }, group);
  if (arc.note) createSvgElement("text", { x: arc.midpoint[0], y: arc.midpoint[1] }, group, arc.note);
  return group;
}
