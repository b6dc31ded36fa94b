// Draws the explorer from the data that explorer.py embeds. Users' text only ever enters as textContent.
(() => {
  const element = (name) => document.getElementById("explorer-" + name);
  const data = JSON.parse(element("data").textContent);
  const wavelengths = data.sd.map((_, band) => 400 + 10 * band);
  const margin = { left: 92, right: 24, top: 56, bottom: 84 };
  let chosen = 0;

  function axes(canvas, xs, ys, xLabel, yLabel, legend) {
    const pen = canvas.getContext("2d");
    const [right, bottom] = [canvas.width - margin.right, canvas.height - margin.bottom];
    const scale = (values, from, to) => {
      const [low, high] = [Math.min(...values), Math.max(...values)];
      const power = 10 ** Math.floor(Math.log10((high - low) / 5 || 1));
      const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 5);
      const place = (value) => from + 8 * Math.sign(to - from) + 0.97 * (to - from) * (value - low) / (high - low || 1);
      place.ticks = [];
      for (let k = Math.ceil(low / step); k * step <= high; k++) place.ticks.push(+(k * step).toPrecision(6));
      return place;
    };
    const [x, y] = [scale(xs, margin.left, right), scale(ys, bottom, margin.top)];
    pen.reset();
    Object.assign(pen, { font: "24px sans-serif", fillStyle: "#222", textAlign: "center", textBaseline: "middle" });
    pen.fillRect(margin.left, margin.top, 1.5, bottom - margin.top);
    pen.fillRect(margin.left, bottom, right - margin.left, 1.5);
    x.ticks.forEach((tick) => pen.fillText(tick, x(tick), bottom + 24));
    y.ticks.forEach((tick) => pen.fillText(tick, margin.left - 28, y(tick)));
    pen.fillText(xLabel, (margin.left + right) / 2, bottom + 64);
    pen.rotate(-Math.PI / 2);
    pen.fillText(yLabel, -(margin.top + bottom) / 2, 18);
    pen.resetTransform();
    pen.textAlign = "left";
    legend.reduce((left, [label, colour]) => {
      pen.fillStyle = colour;
      pen.fillRect(left, 14, 18, 18);
      pen.fillStyle = "#222";
      pen.fillText(label, left + 26, 24);
      return left + pen.measureText(label).width + 56;
    }, margin.left);
    return { pen, x, y };
  }

  const colourOf = (row) => (data.accepted[row] ? data.colours.accepted : data.colours.rejected);

  function drawPlane() {
    const points = data.measured.concat(data.indices);
    const legend = ["Measured", "Accepted", "Rejected"].map((label) => [label, data.colours[label.toLowerCase()]]);
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const { pen, x, y } = axes(element("plane"), xs, ys, "Melanin index", "Erythema index", legend);
    const dot = ([mi, ei], colour) => {
      pen.fillStyle = colour + "99";
      pen.fillRect(x(mi) - 2, y(ei) - 2, 4, 4);
    };
    data.measured.forEach((point) => dot(point, data.colours.measured));
    data.indices.forEach((point, row) => dot(point, colourOf(row)));
    const pixels = data.indices.map(([mi, ei]) => [x(mi), y(ei)]);
    pen.lineWidth = 4;
    pen.arc(...pixels[chosen], 11, 0, 2 * Math.PI);
    pen.stroke();
    return pixels;
  }

  function drawSpectrum() {
    const logit = (band) => data.covariates[chosen].reduce((sum, x, k) => sum + x * data.coefficients[k][band], 0);
    const limit = (z) => data.sd.map((sd, band) => 100 / (1 + Math.exp(-logit(band) - z * sd)));
    const [spectrum, low, high] = [data.spectra[chosen].map((value) => value / 100), limit(-1.96), limit(1.96)];
    const legend = [["Candidate", colourOf(chosen)], ["Expected, 95% band", "#ddd"]];
    const range = [0, ...spectrum, ...high];
    const { pen, x, y } = axes(element("spectrum"), wavelengths, range, "Wavelength (nm)", "Reflectance (%)", legend);
    const trace = (values) => values.map((value, band) => [x(wavelengths[band]), y(value)]);
    const path = (points) => new Path2D("M" + points.join("L"));
    Object.assign(pen, { fillStyle: "#ddd", strokeStyle: colourOf(chosen), lineWidth: 4 });
    pen.fill(path(trace(low).concat(trace(high).reverse())));
    pen.stroke(path(trace(spectrum)));
  }

  function choose(row) {
    chosen = row;
    drawSpectrum();
    element("swatch").style.background = data.swatches[row];
    element("swatch").setAttribute("aria-label", "Colour " + data.swatches[row]);
    const facts = [
      ["id", data.ids[row]],
      ...data.verdicts.map(({ method, codes, sentences }) => [method, sentences[codes[row]]]),
      ["MI, EI", data.indices[row].map((index) => index.toFixed(1)).join(", ")],
      ...data.parameters.map(([name, values]) => [name, values[row]]),
    ];
    const cell = (textContent, side) => Object.assign(document.createElement(side ? "dd" : "dt"), { textContent });
    element("facts").replaceChildren(...facts.flatMap((fact) => fact.map(cell)));
    return drawPlane();
  }

  const pixels = choose(Math.max(data.accepted.indexOf(1), 0));
  const lightToDark = data.ids.map((_, row) => row).sort((a, b) => data.indices[a][0] - data.indices[b][0]);
  element("plane").addEventListener("click", ({ offsetX, offsetY, target }) => {
    const zoom = target.width / target.clientWidth;
    const gaps = pixels.map(([x, y]) => Math.hypot(x - zoom * offsetX, y - zoom * offsetY));
    choose(gaps.indexOf(Math.min(...gaps)));
  });
  element("plane").addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    choose(lightToDark[lightToDark.indexOf(chosen) + step] ?? chosen);
  });
  element("search").addEventListener("input", ({ target }) => {
    if (data.ids.includes(target.value)) choose(data.ids.indexOf(target.value));
  });
})();
