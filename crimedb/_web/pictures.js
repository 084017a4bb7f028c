// Tooltips, pan and zoom for the SVG in each figure. Text reaches the page only as text.
(() => {
  "use strict";
  const MAX_ZOOM = 40;
  const tooltip = d3.select("body").append("div").attr("role", "tooltip").attr("hidden", "");

  function addTooltips(svg) {
    svg.selectAll("title").each(function () {
      this.parentNode.dataset.tip = this.textContent;
      this.remove();
    });
    svg.on("mousemove click", () => {
      const { target, clientX, clientY } = d3.event;
      const shape = target.closest("[data-tip]");
      tooltip.attr("hidden", shape ? null : "");
      if (!shape) return;
      const box = tooltip.text(shape.dataset.tip).node().getBoundingClientRect();
      const beside = (at, size, room) => `${at + 14 + size < room ? at + 14 : at - 14 - size}px`;
      tooltip.style("left", beside(clientX, box.width, innerWidth));
      tooltip.style("top", beside(clientY, box.height, innerHeight));
    });
    svg.on("mouseleave", () => tooltip.attr("hidden", ""));
  }

  // Put some elements behind a window that clips them and that takes the mouse's position.
  function windowOn(parent, box, contents, before) {
    const view = parent.insert("svg", () => before);
    view.attr("x", box.x).attr("y", box.y).attr("width", box.width).attr("height", box.height);
    view.attr("viewBox", `0 0 ${box.width} ${box.height}`);
    const surface = view.append("g").attr("class", "view");
    surface.append("rect").attr("width", box.width).attr("height", box.height).attr("opacity", 0);
    const moving = surface.append("g").attr("class", "moving");
    moving.append("g").attr("transform", `translate(${-box.x} ${-box.y})`).node().append(...contents);
    return box;
  }

  function openWindows(svg) {
    const frames = svg.selectAll("[id^=map-frame]").nodes();
    if (!frames.length) {
      return windowOn(svg, svg.node().viewBox.baseVal, svg.selectAll("#figure_1").nodes(), null);
    }
    svg.selectAll("[id^=map-layer]").each(function () {
      const path = this.querySelector("path");
      if (path) this.style.setProperty("--width", getComputedStyle(path).strokeWidth);
    });
    return frames.map((frame) => {
      const panel = d3.select(frame.parentNode);
      const layers = panel.selectAll("[id^=map-layer], image").nodes();
      return windowOn(panel, frame.getBBox(), layers, frame.nextSibling);
    })[0];
  }

  function scaleBar(svg) {
    const bar = svg.select("[id^=map-scale]").node();
    if (!bar) return () => {};
    const metres = Number(bar.id.slice("map-scale-".length));
    const left = bar.getBBox().x;
    return (zoom) => {
      const fits = (metres / zoom) * (1 + 1e-9);
      const power = 10 ** Math.floor(Math.log10(fits));
      const length = power * [5, 2, 1].find((step) => step * power <= fits);
      const stretch = (length * zoom) / metres;
      bar.setAttribute("transform", `matrix(${stretch} 0 0 1 ${left * (1 - stretch)} 0)`);
      const text = length >= 1000 ? `${(length / 1000).toLocaleString("en")} km` : `${length} m`;
      svg.select("#map-distance text").text(text);
    };
  }

  function addZoom(figure, svg) {
    const box = openWindows(svg);
    const extent = [[0, 0], [box.width, box.height]];
    const views = svg.selectAll(".view");
    const rescale = scaleBar(svg);
    const isInReport = figure.node().closest("main") !== null;
    const zoom = d3.zoom().scaleExtent([1, MAX_ZOOM]).extent(extent).translateExtent(extent);
    // In a report the wheel and one finger scroll the page, as the reader expects.
    zoom.filter(function () {
      const { type, ctrlKey, metaKey, touches, button } = d3.event;
      if (isInReport && type === "wheel") return ctrlKey || metaKey;
      if (isInReport && touches) return touches.length > 1 || d3.zoomTransform(this).k > 1;
      return !button;
    });
    zoom.on("zoom", () => {
      const { transform } = d3.event;
      views.property("__zoom", transform).select(".moving").attr("transform", transform);
      figure.classed("zoomed", transform.k > 1);
      rescale(transform.k);
    });
    views.call(zoom).style("touch-action", isInReport ? "pan-y" : "none");
    const buttons = figure.append("div").attr("class", "zoom");
    for (const [sign, name, factor] of [
      ["+", "Zoom in", 2],
      ["\u2212", "Zoom out", 0.5],
      ["\u21ba", "Show all", 1 / MAX_ZOOM],
    ]) {
      const button = buttons.append("button").text(sign).attr("title", name);
      button.attr("aria-label", name).on("click", () => zoom.scaleBy(d3.select(views.node()), factor));
    }
  }

  d3.selectAll("figure > svg").each(function () {
    addTooltips(d3.select(this));
    addZoom(d3.select(this.parentNode), d3.select(this));
  });
})();
