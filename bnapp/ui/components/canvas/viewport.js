// Fit, zoom and pan. Panning uses native scrolling, so the page still scrolls past the canvas.

const MIN_LEGIBLE_SCALE = 0.9;
const ZOOM_STEP = 1.4;

class Viewport {
  constructor(root) {
    const toolbar = createHtmlElement("div", "toolbar", root);
    this.root = root;
    this.pane = createHtmlElement("div", "pane", root);
    this.svg = createSvgElement("svg", { role: "group" }, this.pane);
    this.zoom = 1;
    this.hint = createHtmlElement("span", "hint", toolbar);
    this.hint.setAttribute("role", "status");
    createButton(toolbar, "−", "Zoom out", () => this.scaleZoom(1 / ZOOM_STEP));
    createButton(toolbar, "+", "Zoom in", () => this.scaleZoom(ZOOM_STEP));
    createButton(toolbar, "Fit", "Fit the graph", () => this.scaleZoom(0));
    this.observer = new ResizeObserver(() => requestAnimationFrame(() => this.updateSize()));
    this.observer.observe(root);
    this.addZoomListeners();
  }

  setViewBox(viewBox, height) {
    if (`${viewBox} ${height}` === `${this.viewBox} ${this.height}`) return;
    Object.assign(this, { viewBox, height });
    this.svg.setAttribute("viewBox", viewBox.join(" "));
    this.updateSize();
  }

  updateSize() {
    const [, , width, height] = this.viewBox;
    const availableWidth = this.root.clientWidth - 2;
    if (availableWidth <= 0) return;
    const heightScale = Math.max(this.height / height, MIN_LEGIBLE_SCALE);
    this.fitScale = Math.min(1.2, availableWidth / width, heightScale);
    this.svg.style.width = `${width * this.fitScale * this.zoom}px`;
    this.svg.style.height = `${height * this.fitScale * this.zoom}px`;
    this.pane.style.maxHeight = `${Math.max(height * this.fitScale + 2, 0.7 * innerHeight)}px`;
    this.root.classList.toggle("zoomed", this.zoom > 1);
  }

  // Zooms about the client point (x, y), which defaults to the centre of the pane.
  scaleZoom(factor, x, y) {
    const box = this.pane.getBoundingClientRect();
    const anchor = { clientX: x ?? box.x + box.width / 2, clientY: y ?? box.y + box.height / 2 };
    const svgAnchor = this.toSvgPoint(anchor);
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), Math.max(2.5 / this.fitScale, 1));
    this.updateSize();
    const movedAnchor = svgAnchor.matrixTransform(this.svg.getScreenCTM());
    this.pane.scrollBy(movedAnchor.x - anchor.clientX, movedAnchor.y - anchor.clientY);
  }

  toSvgPoint({ clientX, clientY }) {
    return new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
  }

  addZoomListeners() {
    const handleWheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const delta = Math.max(-30, Math.min(30, event.deltaY));
      this.scaleZoom(Math.exp(-delta / 120), event.clientX, event.clientY);
    };
    let previousDistance = 0;
    const handlePinch = (event) => {
      if (event.touches.length !== 2) return;
      event.preventDefault();
      const [{ clientX: x0, clientY: y0 }, { clientX: x1, clientY: y1 }] = event.touches;
      const distance = Math.hypot(x0 - x1, y0 - y1);
      if (event.type === "touchmove" && previousDistance) {
        this.scaleZoom(distance / previousDistance, (x0 + x1) / 2, (y0 + y1) / 2);
      }
      previousDistance = distance;
    };
    const options = { passive: false };
    this.pane.addEventListener("wheel", handleWheel, options);
    this.pane.addEventListener("touchstart", handlePinch, options);
    this.pane.addEventListener("touchmove", handlePinch, options);
  }
}
