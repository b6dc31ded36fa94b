// Draws the explorer from the data that explorer.py embeds. Users' text only ever enters as textContent.
(async () => {
  const element = (name) => document.getElementById("explorer-" + name);
  const bytes = Uint8Array.from(atob(element("data").textContent), (letter) => letter.charCodeAt(0));
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

  document.getElementById("explorer").innerHTML = `
    <div class="explorer-controls">
      <div id="explorer-filters" role="radiogroup" aria-label="Filter"></div>
      <label>Go to id <input id="explorer-search" type="text" size="8" autocomplete="off"></label>
    </div>
    <div id="explorer-classes" role="group" aria-label="Verdicts to show"></div>
    <p id="explorer-status" role="status"></p>
    <div class="explorer-panels">
      <svg id="explorer-plane" viewBox="0 0 400 360" tabindex="0" role="application"
        aria-label="Candidates by melanin and erythema index. Click one, or step with the arrow keys."></svg>
      <svg id="explorer-spectrum" viewBox="0 0 400 360" role="img"
        aria-label="The chosen spectrum, the curve that the filter expects, and their difference."></svg>
    </div>
    <div class="explorer-details">
      <div id="explorer-swatch" role="img"></div>
      <dl id="explorer-facts"></dl>
    </div>`;

  const [LEFT, RIGHT, INK, MEASURED, HIGHLIGHT] = [52, 388, "#222", "#b4b4b4", "#f0e442"];
  const rows = data.ids.map((_, row) => row);
  const lightToDark = [...rows].sort((a, b) => data.indices[a][0] - data.indices[b][0]);
  const hiddenVerdicts = new Set();
  let filter = data.filters[0];
  let chosen = null;

  const finding = (row, { findings, codes } = filter) => findings[codes[row]];
  const inWords = ({ verdict, reason }) => (reason ? verdict + ": " + reason : verdict);
  const isShown = (row) => !hiddenVerdicts.has(finding(row).verdict);
  const extent = (values) => [Math.min(...values), Math.max(...values)];
  const counted = (count) => count.toLocaleString("en");
  const html = (tag, properties) => Object.assign(document.createElement(tag), properties);

  function runningSums(steps) {
    let sum = 0;
    return steps.map((step) => (sum += step));
  }

  // Drawing

  function draw(parent, tag, attributes, text = "") {
    const node = document.createElementNS(parent.namespaceURI, tag);
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
    node.textContent = text;
    return parent.appendChild(node);
  }

  function label(svg, x, y, text, attributes = {}) {
    const font = { "font-size": 12.5, "text-anchor": "middle", "dominant-baseline": "middle", fill: INK };
    draw(svg, "text", { x, y, ...font, ...attributes }, text);
  }

  function line(svg, points, stroke, attributes = {}) {
    draw(svg, "polyline", { points: points.join(" "), stroke, fill: "none", ...attributes });
  }

  // A function from values to pixels, with round ticks. Values beyond the limits stay at the edge.
  function scale([low, high], from, to, mostTicks = 6) {
    const span = high - low || 1;
    const power = 10 ** Math.floor(Math.log10(span / mostTicks));
    const step = power * [1, 2, 5, 10].find((factor) => span / (power * factor) <= mostTicks);
    const place = (value) => from + (to - from) * Math.min(Math.max((value - low) / span, 0), 1);
    const ticks = [];
    for (let k = Math.ceil(low / step); k * step <= high; k++) ticks.push(+(k * step).toPrecision(6));
    return Object.assign(place, { ticks, from, to });
  }

  function drawAxes(svg, x, y, xLabel, yLabel) {
    const middle = (y.from + y.to) / 2;
    line(svg, [[LEFT, y.to], [LEFT, y.from], [RIGHT, y.from]], INK);
    y.ticks.forEach((tick) => label(svg, LEFT - 5, y(tick), String(tick).replace("-", "−"), { "text-anchor": "end" }));
    label(svg, 8, middle, yLabel, { transform: "rotate(-90 8 " + middle + ")" });
    if (!xLabel) return;
    x.ticks.forEach((tick) => label(svg, x(tick), y.from + 13, tick));
    label(svg, (LEFT + RIGHT) / 2, y.from + 32, xLabel);
  }

  // The plane holds all measured skin, and all but the wildest candidates.
  function planeLimits(axis) {
    const sorted = data.indices.map((point) => point[axis]).sort((a, b) => a - b);
    const wild = Math.floor(sorted.length / 1000);
    const measured = data.filters.flatMap((each) => each.measured.map((point) => point[axis]));
    const toneLimits = axis ? [] : data.filters.flatMap((each) => each.toneRange);
    const [low, high] = extent([sorted[wild], sorted.at(-1 - wild), ...measured, ...toneLimits]);
    return [low - 0.04 * (high - low), high + 0.04 * (high - low)];
  }
  const [planeX, planeY] = [scale(planeLimits(0), LEFT, RIGHT), scale(planeLimits(1), 320, 26)];
  const inPlane = ([melanin, erythema]) => [planeX(melanin), planeY(erythema)];

  function drawPlane() {
    const svg = element("plane");
    const dots = (points, stroke, name) => {
      const d = points.map((point) => "M" + inPlane(point) + "h0").join("");
      const size = name === "measured" || rows.length > 300 ? 2.6 : 5;
      draw(svg, "path", { d, stroke, "stroke-width": size, "stroke-linecap": "round", class: name });
    };
    svg.replaceChildren();
    drawAxes(svg, planeX, planeY, "Melanin index", "Erythema index");
    dots(filter.measured, MEASURED, "measured");
    for (const verdict of ["rejected", "uncovered", "undecided", "accepted"]) {
      const members = rows.filter((row) => finding(row).verdict === verdict && isShown(row));
      dots(members.map((row) => data.indices[row]), data.colours[verdict], verdict);
    }
    filter.ellipses.forEach((ellipse) => line(svg, ellipse.map(inPlane), INK, { class: "border" }));
    filter.toneRange.map(planeX).forEach((x) => line(svg, [[x, 320], [x, 26]], INK, { class: "border" }));
    const borders = filter.ellipses.length ? "Stage 1" : "its range of tones";
    label(svg, LEFT, 10, "Grey: measured skin. Lines: " + borders, { "text-anchor": "start" });
    draw(svg, "circle", { id: "explorer-ring", fill: "none", stroke: "black", "stroke-width": 2.5 });
  }

  function drawSpectrum(row) {
    const svg = element("spectrum");
    const { verdict, marks, spans } = finding(row);
    const colour = data.colours[verdict];
    const spectrum = runningSums(data.spectrumSteps[row]).map((hundredths) => hundredths / 100);
    const difference = filter.differences[row].map((count) => count * filter.differenceUnits[row]);
    const expected = spectrum.map((value, band) => value - difference[band]);

    const [low, high] = extent([...spectrum, ...expected]);
    const reach = 1.15 * Math.max(...difference.map(Math.abs), 0.01);
    const x = scale([392, 708], LEFT, RIGHT, 4);
    const y = scale([low - 0.08 * (high - low) - 0.05, high + 0.05 * (high - low) + 0.05], 206, 26);
    const strip = scale([-reach, reach], 320, 220, 5);
    const trace = (values, place) => values.map((value, band) => [x(data.wavelengths[band]), place(value)]);

    for (const [first, last] of spans) {
      const box = { x: x(first), y: 26, width: x(last) - x(first), height: 294 };
      draw(svg, "rect", { ...box, fill: HIGHLIGHT, opacity: 0.25, class: "span" });
    }
    for (const mark of marks) {
      line(svg, [[x(mark), 320], [x(mark), 26]], HIGHLIGHT, { "stroke-width": 6, class: "mark" });
    }
    drawAxes(svg, x, y, "", "Reflectance (%)");
    drawAxes(svg, x, strip, "Wavelength (nm)", "Difference (points)");
    const [solid, dashed] = [{ "stroke-width": 2 }, { "stroke-width": 1.3, "stroke-dasharray": "5 3" }];
    line(svg, trace(spectrum, y), colour, { ...solid, class: "candidate" });
    line(svg, trace(expected, y), INK, { ...dashed, class: "expected" });
    line(svg, trace(difference, strip), colour, { ...solid, class: "difference" });
    line(svg, [[LEFT, strip(0)], [RIGHT, strip(0)]], INK, { ...dashed, class: "zero" });
    for (const [left, text, stroke, look] of [[LEFT, "Candidate", colour, solid], [170, "Expected by the filter", INK, dashed]]) {
      line(svg, [[left, 10], [left + 21, 10]], stroke, look);
      label(svg, left + 27, 10, text, { "text-anchor": "start" });
    }
  }

  // Choosing

  function listFacts(row) {
    const facts = [
      ["id", data.ids[row]],
      ...data.filters.map((each) => [each.name, inWords(finding(row, each))]),
      ["MI, EI", data.indices[row].map((index) => index.toFixed(1)).join(", ")],
      ...data.parameters.map(([name, values]) => [name, values[row]]),
    ];
    const entry = ([name, value]) => [html("dt", { textContent: name }), html("dd", { textContent: value })];
    element("facts").replaceChildren(...facts.flatMap(entry));
  }

  // Show a candidate, or with `null` none, so that no earlier one is taken for the answer to a search.
  function choose(row, note = "") {
    chosen = row;
    element("spectrum").replaceChildren();
    element("facts").replaceChildren();
    element("swatch").hidden = row === null;
    element("ring").setAttribute("r", row === null ? 0 : 6);
    element("status").textContent = note;
    if (row === null) return;
    element("status").textContent = "Candidate " + data.ids[row] + " is " + inWords(finding(row)) + ". " + note;
    element("swatch").style.background = data.swatches[row];
    element("swatch").setAttribute("aria-label", "Colour " + data.swatches[row]);
    const [x, y] = inPlane(data.indices[row]);
    element("ring").setAttribute("cx", x);
    element("ring").setAttribute("cy", y);
    drawSpectrum(row);
    listFacts(row);
  }

  function pick(row) {
    if (row === undefined) return;
    element("search").value = "";
    choose(row);
  }

  function crc32(text) {
    let sum = ~0;
    for (const byte of new TextEncoder().encode(text)) {
      sum ^= byte;
      for (let bit = 0; bit < 8; bit++) sum = (sum >>> 1) ^ (sum & 1 ? 0xedb88320 : 0);
    }
    return ~sum >>> 0;
  }

  function whyAbsent(id) {
    const isAmong = (steps) => runningSums(steps).includes(crc32(id));
    if (isAmong(data.unusableIds)) {
      return "Candidate " + id + " is unusable: a value is missing, or not between 0 and 100%.";
    }
    if (!isAmong(data.unsampledIds)) return "No such id.";
    const sample = "the sample of " + counted(rows.length) + " shown here, out of " + counted(data.total);
    return "Candidate " + id + " is not in " + sample + ". Its verdicts are in spectra.csv.";
  }

  function search(after = -1) {
    const id = element("search").value.trim();
    if (!id) return choose(null, "Click a candidate, or type its id.");
    const matches = rows.filter((row) => data.ids[row] === id);
    if (!matches.length) return choose(null, whyAbsent(id));
    const note = matches.length > 1 ? counted(matches.length) + " candidates have this id; Enter shows the next." : "";
    choose(matches.find((row) => row > after) ?? matches[0], note);
  }

  // Controls

  function option(type, name, text, checked, onchange) {
    const control = html("label");
    control.append(html("input", { type, name, checked, onchange }), " " + text);
    return control;
  }

  function redraw() {
    drawPlane();
    choose(chosen, chosen === null ? element("status").textContent : "");
  }

  function listVerdicts() {
    const boxes = Object.entries(data.colours).flatMap(([verdict, colour]) => {
      if (verdict.startsWith("un") && !filter.toneRange.length) return []; // the published filter never says so
      const count = rows.filter((row) => finding(row).verdict === verdict).length;
      const box = option("checkbox", verdict, verdict + " (" + counted(count) + ")", !hiddenVerdicts.has(verdict), () => {
        if (!hiddenVerdicts.delete(verdict)) hiddenVerdicts.add(verdict);
        redraw();
      });
      box.style.setProperty("--verdict", colour);
      return [box];
    });
    element("classes").replaceChildren(...boxes);
  }

  for (const each of data.filters) {
    const switchFilter = () => {
      filter = each;
      listVerdicts();
      redraw();
    };
    element("filters").append(option("radio", "explorer-filter", each.label, each === filter, switchFilter));
  }
  element("plane").addEventListener("click", ({ clientX, clientY }) => {
    const click = new DOMPoint(clientX, clientY).matrixTransform(element("plane").getScreenCTM().inverse());
    const shown = rows.filter(isShown);
    const gaps = shown.map((row) => inPlane(data.indices[row])).map(([x, y]) => Math.hypot(x - click.x, y - click.y));
    pick(shown[gaps.indexOf(Math.min(...gaps))]);
  });
  element("plane").addEventListener("keydown", (event) => {
    const order = { ArrowRight: lightToDark, ArrowLeft: [...lightToDark].reverse() }[event.key];
    if (!order) return;
    event.preventDefault();
    pick(order.slice(order.indexOf(chosen) + 1).find(isShown));
  });
  element("search").addEventListener("input", () => search());
  element("search").addEventListener("keydown", ({ key }) => key === "Enter" && search(chosen ?? -1));

  listVerdicts();
  drawPlane();
  // Open on a fault that can be seen, in a tone of middling darkness.
  const faulty = lightToDark.filter((row) => finding(row).marks.length);
  choose(faulty[faulty.length >> 2] ?? 0);
})();
