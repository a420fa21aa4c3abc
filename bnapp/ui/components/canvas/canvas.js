// Synchronizes the SVG with the description from Python, and sends user events back.

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_FACTORS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 };
const RESEND_INTERVAL_MS = 500;

class Canvas {
  constructor(parent) {
    this.root = createHtmlElement("div", "canvas", parent);
    this.viewport = new Viewport(this.root);
    const { svg, pane, hint } = this.viewport;
    this.arcLayer = createSvgElement("g", { "aria-hidden": true }, svg);
    this.nodeLayer = createSvgElement("g", {}, svg);
    this.arcPreview = createSvgElement("path", { class: "arc-preview" }, svg);
    this.menu = createHtmlElement("div", "menu", this.root);
    createButton(this.menu, "Reverse", "Reverse this arc", () => this.editSelectedArc("reverse"));
    createButton(this.menu, "Remove", "Remove this arc", () => this.editSelectedArc("remove"));
    this.valueInput = new ValueInput(this.root);
    this.fontFamily = getComputedStyle(this.root).fontFamily;
    this.elements = new Map();
    this.pendingEvents = [];
    pane.onpointerdown = (event) => this.handlePointerDown(event);
    pane.onpointermove = (event) => this.handlePointerMove(event);
    pane.onpointerup = (event) => this.handlePointerUp(event);
    pane.onpointercancel = () => this.cancelGesture();
    // Browsers ignore `touch-action` on SVG child elements.
    const preventScroll = (event) => this.gesture && event.preventDefault();
    pane.addEventListener("touchmove", preventScroll, { passive: false });
    svg.onclick = (event) => this.hasDragged || this.activateElement(event.target, event);
    // Not `pointerover`, which also fires when a dropdown closes above the graph.
    svg.onpointermove = svg.onpointerdown = (event) => this.handleHover(event);
    svg.onpointerleave = (event) => this.handleHover(event);
    svg.addEventListener("focusin", (event) => this.handleFocus(event.target));
    svg.addEventListener("focusout", () => (hint.textContent = ""));
    this.root.onkeydown = (event) => this.handleKeyDown(event);
    this.clearSelection();
  }

  // Renders only the nodes and arcs whose description changed.
  setData(data) {
    this.data = data;
    this.pendingEvents = this.pendingEvents.filter(([timestamp]) => timestamp > data.acknowledged);
    this.nodes = new Map(data.nodes.map((node) => [node.name, node]));
    const hadFocus = this.viewport.svg.contains(this.root.getRootNode().activeElement);
    const previousElements = this.elements;
    this.elements = new Map();
    const nodeElements = new Map([...this.nodeLayer.children].map((node) => [node.dataset.name, node]));
    const updateElement = (description, layer, renderElement) => {
      const key = JSON.stringify([description, data.enabled]);
      let element = previousElements.get(key);
      if (!element) {
        const newElement = renderElement(description, data, this.fontFamily);
        if ((element = nodeElements.get(description.name))) patchElement(element, newElement);
        else element = layer.appendChild(newElement);
      }
      this.elements.set(key, element);
    };
    for (const arc of data.arcs) updateElement(arc, this.arcLayer, renderArc);
    for (const node of data.nodes) updateElement(node, this.nodeLayer, renderNode);
    const retainedElements = new Set(this.elements.values());
    previousElements.forEach((element) => retainedElements.has(element) || element.remove());
    if (this.selectedArc && !this.selectedArc.isConnected) this.clearSelection();
    this.viewport.svg.setAttribute("aria-label", data.alt);
    this.root.classList.toggle("movable", data.enabled.move);
    this.root.classList.toggle("editable", data.enabled.arc);
    this.root.classList.toggle("dense", data.arcs.length > 40);
    this.viewport.setViewBox(data.viewBox, data.height);

    const items = this.getFocusableItems();
    const isTabStop = (item) =>
      getNodeName(item) === getNodeName(this.tabStop) &&
      item.dataset.state === this.tabStop.dataset.state;
    this.setTabStop(items.find(isTabStop) ?? items[0]);
    if (hadFocus) this.tabStop?.focus({ preventScroll: true });
  }

  // Streamlit delivers only the last of several rapid values, so events repeat until acknowledged.
  sendEvent(event) {
    const timestamp = Math.max(performance.now(), (this.pendingEvents.at(-1)?.[0] ?? 0) + 0.001);
    this.pendingEvents = [...this.pendingEvents, [timestamp, event]];
    this.setTriggerValue("events", this.pendingEvents);
    this.scheduleResend();
  }

  // A rerun from another widget can stop the script run that carries the events.
  scheduleResend() {
    clearTimeout(this.resendTimer);
    this.resendTimer = setTimeout(() => {
      if (!this.pendingEvents.length || !this.root.isConnected) return;
      if (isScriptIdle()) this.setTriggerValue("events", this.pendingEvents);
      this.scheduleResend();
    }, RESEND_INTERVAL_MS);
  }

  getFocusableItems() {
    return [...this.nodeLayer.querySelectorAll(this.data.enabled.state ? ".item" : ".header")];
  }

  // Roving tabindex: the graph is one tab stop, and the arrow keys move the focus within it.
  setTabStop(item) {
    this.tabStop?.setAttribute("tabindex", -1);
    this.tabStop = item;
    item?.setAttribute("tabindex", 0);
  }

  handleFocus(item) {
    if (!item.matches(".item")) return;
    this.setTabStop(item);
    if (!item.matches(":focus-visible") || this.arcStart) return;
    const { node, state, move, arc } = this.data.enabled;
    const action = item.matches(".histogram") ? "Enter: type a number" : "Enter: choose";
    const hints = ["Arrows: go", (node || state) && action, move && "Shift+arrows: move"];
    this.viewport.hint.textContent = [...hints, arc && "A: start an arc"].filter(Boolean).join(" · ");
    this.highlightArcs(getNodeName(item));
  }

  handleHover(event) {
    const [name, { hint }] = [getNodeName(event.target), this.viewport];
    this.highlightArcs(name);
    if (!this.data.enabled.value) return;
    const text = this.getPointerValue(event);
    if (text !== undefined) hint.textContent = text ? `${name} = ${text}` : `Take back ${name}`;
    else if (this.hasValueHint) hint.textContent = "";
    this.hasValueHint = text !== undefined;
  }

  // Returns the number under the pointer, "" on the current value, or undefined off a histogram.
  getPointerValue({ target, clientX }) {
    if (!target.matches(".plot-area")) return undefined;
    const marker = target.parentNode.querySelector(".marker")?.getBoundingClientRect();
    const { histogram } = this.nodes.get(getNodeName(target));
    const text = getValueAt(histogram, target, clientX);
    const isOnMarker = marker && Math.abs(marker.x + marker.width / 2 - clientX) < 3;
    return isOnMarker || Number(text) === histogram.value ? "" : text;
  }

  selectValue(name, item, pointerEvent) {
    const sendValue = (text) => this.sendEvent(["value", name, text]);
    const text = pointerEvent && this.getPointerValue(pointerEvent);
    if (text !== undefined) sendValue(text);
    else this.valueInput.open(item, name, this.nodes.get(name).histogram.value, sendValue);
  }

  highlightArcs(name) {
    if (name === this.highlightedNode) return;
    this.highlightedNode = name;
    this.root.classList.toggle("has-highlight", name !== undefined);
    for (const arc of this.arcLayer.children) {
      arc.classList.toggle("highlighted", arc.dataset.start === name || arc.dataset.end === name);
    }
  }

  activateElement(target, pointerEvent) {
    const [name, arcStart, { enabled }] = [getNodeName(target), this.arcStart, this.data];
    const [arc, row] = [target.closest(".arc"), target.closest(".state")];
    const histogram = target.closest(".histogram");
    this.clearSelection();
    if (arcStart) {
      if (name && name !== arcStart) this.sendEvent(["add", arcStart, name]);
    } else if (target.closest(".handle")) this.startArc(name);
    else if (histogram && enabled.value) this.selectValue(name, histogram, pointerEvent);
    else if (row && enabled.state) this.sendEvent(["state", name, row.dataset.state]);
    else if (name && enabled.node) this.sendEvent(["node", name]);
    else if (arc && enabled.arc) this.selectArc(arc, pointerEvent);
  }

  startArc(name) {
    this.arcStart = name;
    this.root.classList.add("adding-arc");
    this.viewport.hint.textContent = `Choose where the arc from ${name} ends. Esc cancels.`;
  }

  selectArc(arc, { clientX, clientY }) {
    this.selectedArc = arc;
    arc.classList.add("active");
    const { x, y, width } = this.root.getBoundingClientRect();
    this.menu.hidden = false;
    this.menu.style.left = `${Math.min(clientX - x + 8, width - this.menu.offsetWidth - 4)}px`;
    this.menu.style.top = `${clientY - y + 8}px`;
    this.menu.firstChild.focus({ preventScroll: true });
  }

  editSelectedArc(action) {
    this.sendEvent([action, this.selectedArc.dataset.start, this.selectedArc.dataset.end]);
    this.clearSelection();
  }

  clearSelection() {
    this.selectedArc?.classList.remove("active");
    this.arcStart = this.selectedArc = undefined;
    this.menu.hidden = true;
    this.viewport.hint.textContent = "";
    this.arcPreview.removeAttribute("d");
    this.root.classList.remove("adding-arc");
  }

  handlePointerDown(event) {
    this.hasDragged = false;
    if (event.button || !event.isPrimary || event.target === this.viewport.pane) return;
    const name = getNodeName(event.target);
    const isTouch = event.pointerType === "touch";
    // A touch scrolls unless it starts on a handle, or a large graph would block page scrolling.
    let kind = isTouch ? undefined : "pan";
    if (event.target.closest(".handle")) kind = "arc";
    else if (name && !isTouch && this.data.enabled.move) kind = "move";
    if (kind && !this.arcStart) this.gesture = { kind, name, startEvent: event, lastEvent: event };
  }

  handlePointerMove(event) {
    if (this.arcStart) {
      const { x, y } = this.viewport.toSvgPoint(event);
      this.arcPreview.setAttribute("d", `M${this.getCentre(this.arcStart)}L${x} ${y}`);
    }
    if (!this.gesture) return;
    if (!event.buttons) return this.cancelGesture();
    const { kind, name, startEvent, lastEvent } = this.gesture;
    if (!this.hasDragged) {
      if (Math.hypot(event.x - startEvent.x, event.y - startEvent.y) < 6) return;
      this.hasDragged = true;
      this.viewport.pane.setPointerCapture(event.pointerId);
      if (kind === "arc") this.startArc(name);
    }
    if (kind === "pan") {
      this.viewport.pane.scrollBy(lastEvent.clientX - event.clientX, lastEvent.clientY - event.clientY);
    } else if (kind === "move") {
      const [from, to] = [this.viewport.toSvgPoint(lastEvent), this.viewport.toSvgPoint(event)];
      this.moveNode(name, to.x - from.x, to.y - from.y);
    }
    this.gesture.lastEvent = event;
  }

  handlePointerUp(event) {
    const kind = this.hasDragged && this.gesture?.kind;
    this.gesture = undefined;
    if (kind === "move") this.sendPositions();
    if (kind === "arc") {
      const target = this.root.getRootNode().elementFromPoint(event.clientX, event.clientY);
      this.activateElement(target ?? this.root);
    }
  }

  cancelGesture() {
    if (this.hasDragged && this.gesture?.kind === "move") this.sendPositions();
    this.gesture = undefined;
    this.clearSelection();
  }

  getCentre(name) {
    return this.nodes.get(name).box.slice(0, 2);
  }

  // The arcs of a moved node are straight lines between centres until Python routes them again.
  moveNode(name, dx, dy) {
    const box = this.nodes.get(name).box;
    box[0] += dx;
    box[1] += dy;
    for (const [key, element] of [...this.elements]) {
      const { start, end } = element.dataset;
      if (element.dataset.name === name) {
        element.setAttribute("transform", formatTranslation(box));
      } else if (start === name || end === name) {
        element.classList.add("unrouted");
        const path = `M${this.getCentre(start)}L${this.getCentre(end)}`;
        element.querySelector(".line").setAttribute("d", path);
      } else continue;
      // Invalidate the key, so that the next update renders this element again.
      this.elements.delete(key);
      this.elements.set(element, element);
    }
  }

  sendPositions() {
    const getPosition = ({ name, box }) => [name, Math.round(box[0]), Math.round(box[1])];
    this.sendEvent(["move", this.data.nodes.map(getPosition)]);
  }

  handleKeyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { key } = event;
    const [item, direction] = [event.target.closest(".item"), DIRECTIONS[key]];
    if (key === "Escape") this.clearSelection();
    else if (key in ZOOM_FACTORS) this.viewport.scaleZoom(ZOOM_FACTORS[key]);
    else if (this.selectedArc && key === "Delete") this.editSelectedArc("remove");
    else if (!item) return;
    else if (key === "Enter" || key === " ") this.activateElement(item);
    else if (key.toLowerCase() === "a" && this.data.enabled.arc) this.startArc(getNodeName(item));
    else if (direction && event.shiftKey && this.data.enabled.move) {
      this.moveNode(getNodeName(item), 20 * direction[0], 20 * direction[1]);
      clearTimeout(this.debounceTimer);
      this.debounceTimer = setTimeout(() => this.sendPositions(), 400);
    } else if (direction) findNextItem(item, this.getFocusableItems(), direction)?.focus();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}

function getNodeName(element) {
  return element?.closest(".node")?.dataset.name;
}

// Returns the adjacent state in the same node if there is one, else the nearest node in (dx, dy).
function findNextItem(currentItem, items, [dx, dy]) {
  const sibling = dy > 0 ? currentItem.nextElementSibling : currentItem.previousElementSibling;
  if (dy && items.includes(sibling)) return sibling;
  const getTopCentre = (item) => {
    const { x, y, width } = item.parentNode.querySelector(".box").getBoundingClientRect();
    return [x + width / 2, y];
  };
  const [x0, y0] = getTopCentre(currentItem);
  let [bestItem, minCost] = [undefined, Infinity];
  for (const item of items.filter((candidate) => candidate.matches(".header"))) {
    const [x, y] = getTopCentre(item);
    const axialOffset = (x - x0) * dx + (y - y0) * dy;
    const lateralOffset = Math.abs((x - x0) * dy + (y - y0) * dx);
    // Horizontal moves prefer the same layer and vertical moves the next, so no node is skipped.
    const cost = dx ? axialOffset + 20 * lateralOffset : 20 * axialOffset + lateralOffset;
    if (axialOffset > 1 && cost < minCost) [bestItem, minCost] = [item, cost];
  }
  return bestItem;
}

const canvases = new WeakMap();

export default function mountCanvas({ parentElement, data, setTriggerValue }) {
  if (!canvases.has(parentElement)) canvases.set(parentElement, new Canvas(parentElement));
  const canvas = canvases.get(parentElement);
  canvas.setTriggerValue = setTriggerValue;
  canvas.setData(structuredClone(data));
  return () => canvas.viewport.observer.disconnect();
}
