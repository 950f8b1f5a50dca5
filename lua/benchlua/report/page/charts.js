// Draws the charts that the page describes in its JSON block (see chart.lua). It computes no figure.
(() => {
  const root = document.documentElement;
  const { charts: specs, marks } = JSON.parse(document.getElementById("chart-data").textContent);
  const { fontFamily } = getComputedStyle(document.body);
  const font = (size, weight = 400) => `${weight} ${size}px ${fontFamily}`;
  const { format: number } = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });
  let charts = [];
  let palette = {};
  let zoom = null;

  function colour(name) {
    palette[name] ??= getComputedStyle(root).getPropertyValue(`--${name}`).trim();
    return palette[name];
  }

  function clock(seconds) {
    const two = (part) => String(Math.floor(part)).padStart(2, "0");
    const minutes =
      seconds < 3600 ? Math.floor(seconds / 60) : `${Math.floor(seconds / 3600)}:${two((seconds / 60) % 60)}`;
    return `${minutes}:${two(seconds % 60)}`;
  }

  function label(value, axis) {
    if (axis.labels) return axis.labels[value] ?? "";
    if (axis.counted) return axis.counted[value - 1] ?? number(value);
    switch (axis.unit) {
      case "ms":
        return value >= 1000 ? `${number(value / 1000)} s` : `${number(value)} ms`;
      case "time":
        return timeSpan(axis) > 180 ? clock(Math.round(value)) : `${number(value)} s`;
      case "share":
        return `${number(value * 100)}%`;
      case "change":
        return `${value > 0 ? "+" : ""}${number(value * 100)}%`;
      case "nines":
        return `p${Number((100 - 100 / 10 ** value).toFixed(3))}`;
      default:
        return number(value);
    }
  }

  const timeSpan = (axis) => (zoom ? zoom.max - zoom.min : axis.max);

  // Round places for ticks where Chart.js's own would be odd or crowded; undefined leaves them to it.
  function tickValues(axis, { min, max }) {
    let values;
    if (axis.labels) values = axis.labels.map((_, index) => index);
    if (axis.counted) values = Array.from({ length: Math.floor(max) }, (_, index) => index + 1);
    if (axis.unit === "nines") values = [0, Math.log10(2), 1, 2, 3, 4, 5];
    if (axis.log) {
      const steps = max / min > 300 ? [1] : [1, 2, 5];
      values = Array.from({ length: 14 }, (_, power) => steps.map((step) => step * 10 ** (power - 4))).flat();
    }
    if (axis.unit === "time" && max - min > 180) {
      const steps = [30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600];
      const step =
        steps.find((size) => (max - min) / size <= 8) ?? 86400 * Math.ceil((max - min) / 8 / 86400);
      values = Array.from({ length: 10 }, (_, index) => (Math.floor(min / step) + index) * step);
    }
    return values?.filter((value) => value >= min && value <= max);
  }

  function scale(axis, rules, key) {
    const limits = rules.filter((rule) => key in rule).map((rule) => rule[key]);
    return {
      type: axis.log ? "logarithmic" : "linear",
      min: axis.min,
      max: axis.max,
      ...(axis.unit === "time" ? zoom : null),
      reverse: Boolean(axis.labels),
      beginAtZero: !axis.log && axis.min === undefined,
      suggestedMin: limits.length ? Math.min(...limits) : undefined,
      suggestedMax: limits.length ? Math.max(...limits) : axis.least,
      grace: axis.max === undefined && !axis.log ? "6%" : 0,
      title: { display: Boolean(axis.title), text: axis.title },
      grid: { color: colour("line"), drawBorder: false, tickLength: 0 },
      ticks: {
        display: !axis.bare,
        padding: 6,
        maxRotation: 0,
        maxTicksLimit: axis.labels ? 99 : key === "x" ? 9 : 6,
        autoSkip: !axis.labels,
        includeBounds: false,
        callback: (value) => label(value, axis),
      },
      afterBuildTicks(built) {
        const values = tickValues(axis, built);
        if (values?.length > 1) built.ticks = values.map((value) => ({ value }));
      },
      // Equal margins keep the time axes of a column of charts in line.
      afterFit(built) {
        if (key === "y") built.width = Math.max(built.width, 62);
      },
    };
  }

  // A span is drawn as its two ends and a break in the line.
  const endsOf = ([from, y, to, name]) => [
    [from, y, name],
    [to, y, name],
    [to, null],
  ];

  function dataset(series, index) {
    const ink = colour(series.colour);
    const points = series.style === "spans" ? series.points.flatMap(endsOf) : series.points;
    const data = points.map(([x, y, name, shape]) => ({ x, y, name, shape }));
    const alone = (at) => data[at - 1]?.y == null && data[at + 1]?.y == null;
    const lonePoints = () => data.map((_, at) => (alone(at) ? 1.8 : 0));
    const byShape = (choices, otherwise) => data.map(({ shape }) => choices[shape] ?? otherwise);
    const styles = {
      line: () => ({ pointRadius: lonePoints() }),
      dashed: () => ({ borderDash: [4, 3], borderWidth: 1.25, pointRadius: lonePoints() }),
      bins: () => ({ stepped: "middle", fill: "origin", backgroundColor: `${ink}38`, borderWidth: 1.25 }),
      dots: () => ({
        showLine: false,
        pointRadius: data.length > 300 ? 1.8 : 3,
        borderWidth: 0,
        backgroundColor: `${ink}99`,
      }),
      bars: () => ({ borderWidth: series.width, pointHoverRadius: 0 }),
      spans: () => styles.bars(),
      halo: () => ({
        borderWidth: 9,
        borderColor: `${ink}40`,
        backgroundColor: `${ink}40`,
        borderCapStyle: "round",
      }),
      points: () => ({
        pointRadius: byShape({ invalid: 7, best: 8 }, 4),
        pointHoverRadius: 7,
        pointStyle: byShape({ invalid: "crossRot", best: "rectRot" }, "circle"),
        pointBorderColor: byShape({ invalid: colour("red") }, ink),
        pointBackgroundColor: byShape({ failed: colour("card") }, ink),
        pointBorderWidth: 2,
      }),
    };
    return {
      label: series.label,
      data,
      order: series.style === "halo" ? 99 : index,
      showLine: series.joined ?? true,
      borderColor: ink,
      backgroundColor: ink,
      borderWidth: 1.75,
      borderJoinStyle: "round",
      pointRadius: 0,
      clip: series.style === "points" ? 10 : 2,
      ...styles[series.style](),
    };
  }

  function drawRule({ ctx, chartArea: area }, from, to, ink) {
    ctx.strokeStyle = ink;
    ctx.setLineDash([5, 4]);
    ctx.beginPath();
    ctx.moveTo(from.x ?? area.left, from.y ?? area.top);
    ctx.lineTo(to.x ?? area.right, to.y ?? area.bottom);
    ctx.stroke();
  }

  // Shades what was not measured, and names each stage where there is room.
  function drawStages(chart) {
    const { ctx, chartArea: area } = chart;
    const pixel = (time) => Math.min(Math.max(chart.scales.x.getPixelForValue(time), area.left), area.right);
    let free = 0;
    for (const mark of marks) {
      const [left, right] = [pixel(mark.from), pixel(mark.to)];
      ctx.fillStyle = colour("band");
      if (mark.shaded) ctx.fillRect(left, area.top, right - left, area.height);
      if (left > area.left && left < area.right) drawRule(chart, { x: left }, { x: left }, colour("grey"));
      const [start, width] = [Math.max(left + 3, free), ctx.measureText(mark.label).width];
      if (left === right || (start > left + 3 && start + width > right)) continue;
      ctx.fillStyle = colour("soft");
      ctx.fillText(mark.label, start, area.top - 4);
      free = start + width + 6;
    }
  }

  function drawRules(chart, rules) {
    const { ctx, chartArea: area, scales } = chart;
    const widths = rules.map((rule) => (rule.label ? ctx.measureText(rule.label).width + 10 : 0));
    const free = { x: 0, y: area.left + 5 };
    chart.ruleNames = rules.map((rule, index) => {
      const key = "x" in rule ? "x" : "y";
      const at = { [key]: scales[key].getPixelForValue(rule[key]) };
      ctx.fillStyle = colour(rule.colour);
      drawRule(chart, at, at, ctx.fillStyle);
      // Names of upright rules sit above them, and leave room for those still to come.
      const toCome = widths.slice(index).reduce((sum, width) => sum + width);
      const left = key === "x" ? Math.min(at.x - widths[index] / 2 + 5, chart.width - toCome) : 0;
      const box = { left: Math.max(left, free[key]), y: (at.y ?? area.top) - 4 };
      ctx.fillText(rule.label ?? "", box.left, box.y);
      free[key] = box.left + widths[index];
      return { ...box, right: free[key] };
    });
  }

  // Writes each point's name in the first corner beside it where it covers no point and no other name.
  function drawNames(chart, spec) {
    const { ctx, chartArea: area } = chart;
    const spots = spec.series.flatMap((series, index) =>
      series.style === "points" && chart.isDatasetVisible(index)
        ? chart.getDatasetMeta(index).data.map(({ x, y }, at) => ({ x, y, words: series.points[at][4] }))
        : [],
    );
    const taken = [...chart.ruleNames, ...spots.map(({ x, y }) => ({ left: x - 3, right: x + 3, y: y + 4 }))];
    const fits = (at) => at.left >= area.left && at.right <= chart.width && at.y < area.bottom;
    const covers = (a) => (b) => a.left < b.right + 3 && b.left < a.right + 3 && Math.abs(a.y - b.y) < 11;
    // An outline in the card's colour keeps a name readable where a line crosses it.
    Object.assign(ctx, { fillStyle: colour("soft"), strokeStyle: colour("card"), lineWidth: 3 });
    for (const { x, y, words } of spots.filter((spot) => spot.words)) {
      const width = ctx.measureText(words).width;
      const box = [y - 7, y + 16]
        .flatMap((line) => [x + 7, x - 7 - width].map((left) => ({ left, right: left + width, y: line })))
        .find((at) => fits(at) && !taken.some(covers(at)));
      if (!box) continue;
      taken.push(box);
      ctx.strokeText(words, box.left, box.y);
      ctx.fillText(words, box.left, box.y);
    }
  }

  function overlays(spec) {
    const layer = (paint) => (chart) => {
      chart.ctx.save();
      chart.ctx.font = font(11);
      paint(chart);
      chart.ctx.restore();
    };
    return {
      id: "overlays",
      beforeDatasetsDraw: layer((chart) => {
        if (spec.x.unit === "time") drawStages(chart);
        drawRules(chart, spec.rules ?? []);
      }),
      afterDatasetsDraw: layer((chart) => drawNames(chart, spec)),
    };
  }

  function draw(spec, index, sharp) {
    const rules = spec.rules ?? [];
    const curves = spec.series.every(({ style }) => ["line", "dashed", "bins"].includes(style));
    const reading = ({ dataset: { label: name }, raw }) =>
      spec.y.bare || spec.y.labels ? (name ?? "") : `${name ?? spec.y.title}: ${label(raw.y, spec.y)}`;
    return new Chart(document.getElementById(`chart-${index + 1}`), {
      type: "scatter",
      data: { datasets: spec.series.map(dataset) },
      plugins: [overlays(spec)],
      options: {
        animation: false,
        maintainAspectRatio: false,
        devicePixelRatio: sharp ? 3 : undefined,
        layout: { padding: { top: 18, right: 8 } },
        interaction: { mode: "nearest", axis: curves ? "x" : "xy", intersect: false },
        scales: { x: scale(spec.x, rules, "x"), y: scale(spec.y, rules, "y") },
        plugins: {
          legend: {
            display: spec.series.filter((series) => series.label).length > 1,
            position: "bottom",
            labels: {
              boxWidth: 14,
              boxHeight: 3,
              padding: 8,
              filter: ({ text }) => Boolean(text),
              // A key as thick as the timeline's bars would cover its words.
              generateLabels: (chart) =>
                Chart.defaults.plugins.legend.labels
                  .generateLabels(chart)
                  .map((key) => ({ ...key, lineWidth: Math.min(key.lineWidth, 3) })),
            },
          },
          tooltip: {
            filter: ({ datasetIndex, raw }) => spec.series[datasetIndex].style !== "halo" && raw.y !== null,
            callbacks: {
              title: ([item]) => (item ? [item.raw.name, label(item.raw.x, spec.x)].filter(Boolean) : ""),
              label: reading,
            },
          },
        },
      },
    });
  }

  function drawAll() {
    for (const chart of charts) chart.destroy();
    palette = {};
    Chart.defaults.color = colour("soft");
    Object.assign(Chart.defaults.font, { family: fontFamily, size: 11 });
    charts = specs.map((spec, index) => draw(spec, index, root.classList.contains("printing")));
  }

  // A chart with its title on an opaque ground, ready to paste anywhere.
  function savePicture(index) {
    charts[index].destroy();
    charts[index] = draw(specs[index], index, true);
    const { canvas, currentDevicePixelRatio: ratio } = charts[index];
    const picture = document.createElement("canvas");
    [picture.width, picture.height] = [canvas.width + 32 * ratio, canvas.height + 48 * ratio];
    const ctx = picture.getContext("2d");
    ctx.fillStyle = colour("card");
    ctx.fillRect(0, 0, picture.width, picture.height);
    ctx.drawImage(canvas, 16 * ratio, 36 * ratio);
    ctx.fillStyle = colour("ink");
    ctx.font = font(14 * ratio, 600);
    ctx.fillText(`${specs[index].title} · ${document.title}`, 16 * ratio, 26 * ratio, canvas.width);
    const link = document.createElement("a");
    link.download = `${specs[index].title.toLowerCase().replace(/[^a-z0-9]+/g, "-")}.png`;
    link.href = picture.toDataURL();
    link.click();
  }

  // Dragging across one chart over time zooms them all; a double click shows the whole run again.
  function allowZoom(canvas, index) {
    let start = null;
    canvas.style.cursor = "crosshair";
    canvas.addEventListener("mousedown", (event) => {
      start = event.offsetX;
    });
    canvas.addEventListener("mouseup", (event) => {
      const ends = [start, event.offsetX];
      start = null;
      if (ends[0] === null || Math.abs(ends[0] - ends[1]) < 8) return;
      const times = ends.map((pixel) => charts[index].scales.x.getValueForPixel(pixel));
      zoom = { min: Math.max(Math.min(...times), 0), max: Math.max(...times) };
      drawAll();
    });
    canvas.addEventListener("dblclick", () => {
      zoom = null;
      drawAll();
    });
  }

  specs.forEach((spec, index) => {
    const canvas = document.getElementById(`chart-${index + 1}`);
    const button = document.createElement("button");
    button.textContent = "Save PNG";
    button.addEventListener("click", () => savePicture(index));
    canvas.closest("figure").querySelector("figcaption").append(button);
    if (spec.x.unit === "time") allowZoom(canvas, index);
  });
  for (const name of ["beforeprint", "afterprint"]) {
    window.addEventListener(name, () => {
      root.classList.toggle("printing", name === "beforeprint");
      drawAll();
    });
  }
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  drawAll();
})();
