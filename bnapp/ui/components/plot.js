// Renders a plotly figure in the page's theme, and updates it in place.

function loadPlotly(url) {
  return (window.bnappPlotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: url });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => reject((window.bnappPlotly = undefined));
    document.head.append(script);
  }));
}

function buildTemplate(element) {
  const { color, backgroundColor, fontFamily } = getComputedStyle(element);
  const fadeText = (opacity) => `rgba(${color.match(/[\d.]+/g).slice(0, 3)},${opacity})`;
  const title = { font: { size: 14 }, standoff: 16 };
  const axis = { gridcolor: fadeText(0.1), zerolinecolor: fadeText(0.2), automargin: true, title };
  const layout = {
    font: { family: fontFamily, size: 12, color: fadeText(0.8) },
    paper_bgcolor: backgroundColor,
    plot_bgcolor: backgroundColor,
    hoverlabel: { bgcolor: backgroundColor, bordercolor: fadeText(0.2), font: { color } },
    legend: { valign: "top" },
    margin: { pad: 8 },
    xaxis: { ...axis, showgrid: false, zeroline: false },
    yaxis: axis,
  };
  return { layout };
}

class Plot {
  constructor(parent) {
    this.element = parent.appendChild(document.createElement("div"));
    this.element.setAttribute("role", "figure");
    // The transition's end event signals a theme change.
    this.element.style.cssText =
      "color: var(--st-text-color); background: var(--st-background-color); transition: color 1ms";
    this.element.ontransitionend = ({ target }) => target === this.element && this.render();
    this.observer = new ResizeObserver(([{ contentRect }]) => {
      this.width = Math.floor(contentRect.width);
      this.render();
    });
    this.observer.observe(this.element);
  }

  update(data) {
    this.data = data;
    this.element.setAttribute("aria-label", data.alt);
    this.element.style.minWidth = `${data.minWidth}px`;
    this.element.parentElement.style.overflowX = data.minWidth ? "auto" : "";
    this.element.style.height = `${data.height}px`;
    this.render();
  }

  async render() {
    const plotly = await loadPlotly(this.data.plotlyUrl).catch(() => {});
    if (!plotly) return void (this.element.textContent = "The chart could not be loaded.");
    const { figure, height } = this.data;
    const state = [this.width, getComputedStyle(this.element).color, figure].join();
    if (!this.width || !this.element.isConnected || state === this.renderedState) return;
    if (!this.renderedState) this.element.textContent = "";
    this.renderedState = state;
    const { data, layout } = JSON.parse(figure);
    Object.assign(layout, { width: this.width, height, template: buildTemplate(this.element) });
    plotly.react(this.element, data, layout, { displayModeBar: false });
  }

  dispose() {
    this.observer.disconnect();
    if (this.renderedState) window.Plotly.purge(this.element);
  }
}

const plots = new WeakMap();

export default function mountPlot({ parentElement, data }) {
  if (!plots.has(parentElement)) plots.set(parentElement, new Plot(parentElement));
  const plot = plots.get(parentElement);
  plot.update(data);
  return () => plot.dispose();
}
