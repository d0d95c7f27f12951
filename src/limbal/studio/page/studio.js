const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const fixed = (value, digits) => (Number(value.toFixed(digits)) + 0).toFixed(digits).replace("-", "−");
const say = (text) => ($("#message").textContent = text);

// Talking to the server

async function post(route, body, type) {
  const response = await fetch(`api/${route}`, { method: "POST", body, headers: { "Content-Type": type } }).catch(() => {
    throw new Error("no answer; is limbal studio still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
const ask = (route, values) => post(route, JSON.stringify(values), "application/json");
const upload = (file) => post(`upload?name=${encodeURIComponent(file.name)}`, file, "application/octet-stream");

// Each picture has one request on its way at most, and of those waiting only the newest is kept. So answers arrive in
// the order asked, and a dragged slider builds up no queue. A job is given a test of whether it is still the newest.
function lane(picture) {
  let waiting = null;
  return async (job) => {
    waiting = job;
    if (picture.ariaBusy === "true") return;
    picture.ariaBusy = "true";
    while (waiting) {
      [job, waiting] = [waiting, null];
      await job(() => !waiting).catch((error) => waiting || say(error.message));
    }
    picture.ariaBusy = "false";
  };
}

// Drawing

function setImage(image, source) {
  image.hidden = !source;
  if (source) image.src = source;
}

function draw(id, { image, strip, size = [1, 1], boundaries = {} } = {}) {
  const svg = $(`#${id} svg`);
  $(`#${id} img`).alt = `The ${id} image`;
  setImage($(`#${id} img`), image);
  setImage($(`#${id}-strip`), strip);
  svg.setAttribute("viewBox", `-0.5 -0.5 ${size.join(" ")}`);
  svg.replaceChildren();
  for (const [name, points] of Object.entries(boundaries)) {
    const line = svg.appendChild(document.createElementNS(svg.namespaceURI, "polyline"));
    line.setAttribute("points", points.join(" "));
    line.classList.add(name);
  }
}

function judge(element, good, text) {
  element.textContent = text;
  element.classList.toggle("good", good === true);
  element.classList.toggle("bad", good === false);
}

function drawGauge(id, { distance, threshold } = {}, more = "") {
  const known = distance !== undefined;
  const place = (name, value = 0) => $(`#${id}`).style.setProperty(name, `${Math.min(200 * value, 100)}%`);
  $(`#${id} .distance`).textContent = known ? fixed(distance, 3) : "–";
  $(`#${id} .detail`).textContent = known ? `A match is below ${fixed(threshold, 2)}. ${more}` : "";
  judge($(`#${id} .verdict`), distance < threshold, !known ? "" : distance < threshold ? "Match" : "No match");
  place("--distance", distance);
  place("--threshold", threshold);
}

function drawQuality({ quality, failures }) {
  for (const cell of all("[data-metric]")) {
    const name = cell.dataset.metric;
    judge(cell, failures.includes(name) ? false : null, quality[name] === null ? "–" : fixed(quality[name], 1));
  }
  const verdict = failures.length ? `fails ${failures.length} of ${Object.keys(quality).length}` : "passes";
  judge($("#quality-verdict"), !failures.length, `The result ${verdict}`);
}

// The edit tab. A slider that has been moved is a target. The others show what the result measures.

const sliders = all("#sliders input");
const [opening, editing] = [lane($("#original")), lane($("#result"))];
const RIVALS = { pupil_ratio: "pupil_radius", pupil_radius: "pupil_ratio" };
let source, result;
let targets = {};

const fileName = () => `${source.name.replace(/\.\w+$/, "").replace(/\s+/g, "-")}-edited.png`;

function drawSliders() {
  for (const slider of sliders) {
    const row = slider.parentElement;
    const pinned = slider.id in targets;
    const value = targets[slider.id] ?? result.measured[slider.id] ?? 0;
    slider.value = value;
    slider.ariaValueText = row.querySelector(".value").textContent = fixed(value, 0) + slider.dataset.unit;
    row.classList.toggle("pinned", pinned);
    row.querySelector(".release").hidden = !pinned;
  }
}

function showResult(answer, reached) {
  result = { ...answer, targets: reached };
  const changes = Object.keys(reached).map((name) => {
    const value = answer.measured[name];
    return `${name.replace("_", " ")} ${value === undefined ? fixed(reached[name], 0) : fixed(value, 1)}`;
  });
  $("#result-name").textContent = changes.join(", ") || "move a slider";
  Object.assign($("#download"), { href: answer.image, download: fileName() });
  draw("result", answer);
  drawGauge("identity", answer);
  drawQuality(answer);
  drawSliders();
}

function aim(wanted) {
  const { key } = source;
  targets = wanted;
  drawSliders();
  editing(async (isNewest) => {
    try {
      const answer = await ask("edit", { key, targets: wanted });
      if (key === source.key) showResult(answer, wanted);
    } catch (error) {
      if (key !== source.key || !isNewest()) return;
      targets = result.targets;
      drawSliders();
      throw error;
    }
  });
}

function open(request) {
  say("");
  opening(async (isNewest) => {
    const answer = await request();
    if (!isNewest()) return;
    [source, targets] = [answer, {}];
    for (const slider of sliders) [slider.min, slider.max] = source.ranges[slider.id];
    $("#sliders").disabled = false;
    $("#original-name").textContent = source.name;
    $("#notice").textContent = source.notice;
    draw("original", source);
    showResult(source, {});
    aim({});
  });
}

const without = (name) => Object.fromEntries(Object.entries(targets).filter(([key]) => key !== name));
const anySeed = () => Math.floor(Math.random() * 10000);

function retarget(wanted) {
  say("");
  aim(wanted);
}

function generate() {
  const values = { decoder: $("#decoder").value, seed: $("#seed").valueAsNumber };
  open(() => ask("generate", values));
}

for (const slider of sliders) {
  slider.oninput = () => retarget({ ...without(RIVALS[slider.id]), [slider.id]: slider.valueAsNumber });
  slider.parentElement.querySelector(".release").onclick = () => {
    slider.focus();
    retarget(without(slider.id));
  };
}
$("#reset").onclick = () => retarget({});
$("#decoder").onchange = generate;
$("#generate").onsubmit = (event) => {
  event.preventDefault();
  generate();
};
$("#random").onclick = () => {
  $("#seed").value = anySeed();
  generate();
};
$("#send").onclick = () => {
  const original = source;
  const bytes = Uint8Array.from(atob(result.image.split(",")[1]), (character) => character.charCodeAt(0));
  const file = new File([bytes], fileName());
  select($("#compare-tab"));
  fill("reference", async () => original);
  fill("probe", () => upload(file));
};

// The compare tab

const pair = {};
const lanes = { reference: lane($("#reference")), probe: lane($("#probe")), frontal: lane($("#frontal")) };

function showComparison(answer) {
  const turned = answer && `The probe's gaze is ${fixed(pair.probe.measured.gaze, 0)}°, ` +
    `and its roll from the reference is ${fixed(answer.rotation, 0)}°.`;
  draw("frontal", { image: answer?.frontal, strip: answer?.frontal_strip });
  setImage($("#disagreement"), answer?.disagreement);
  drawGauge("decision", answer, turned);
}

function fill(side, request) {
  say("");
  lanes[side](async (isNewest) => {
    const answer = await request();
    if (!isNewest()) return;
    pair[side] = answer;
    $(`#${side}-name`).textContent = answer.name;
    $(`#${side}-notice`).textContent = answer.notice;
    draw(side, answer);
    showComparison();
    if (!pair.reference || !pair.probe) return;
    lanes.frontal(async (isNewest) => {
      const comparison = await ask("compare", { reference: pair.reference.key, probe: pair.probe.key });
      if (isNewest()) showComparison(comparison);
    });
  });
}

for (const button of all(".examples button")) {
  button.onclick = () => {
    const seed = $("#seed").validity.valid ? $("#seed").valueAsNumber : 0;
    const probe = { seed: seed + ("stranger" in button.dataset), capture: 1, gaze: Number(button.dataset.gaze) };
    fill("reference", () => ask("generate", { decoder: "eye", seed }));
    fill("probe", () => ask("generate", { decoder: "eye", ...probe }));
  };
}

// Files, chosen or dropped

function take(zone, file) {
  if (!file) return;
  if (zone.id === "edit") open(() => upload(file));
  else fill(zone.id.replace("-side", ""), () => upload(file));
}

function zoneOf(event) {
  const free = $(pair.reference ? "#probe-side" : "#reference-side");
  return $("#edit").hidden ? (event.target.closest("[data-drop]") ?? free) : $("#edit");
}

const highlight = (chosen) => all("[data-drop]").forEach((zone) => zone.classList.toggle("dropping", zone === chosen));

for (const input of all("input[type=file]")) {
  input.onchange = (event) => {
    take(zoneOf(event), input.files[0]);
    input.value = "";
  };
}
document.ondragleave = () => highlight(null);
document.ondragover = (event) => {
  event.preventDefault();
  highlight(zoneOf(event));
};
document.ondrop = (event) => {
  const files = event.dataTransfer.files;
  event.preventDefault();
  highlight(null);
  if (files.length > 1 && $("#edit").hidden) all("#compare [data-drop]").forEach((zone, i) => take(zone, files[i]));
  else take(zoneOf(event), files[0]);
};

// Tabs

const tabs = all("[role=tab]");

function select(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    $(`#${tab.getAttribute("aria-controls")}`).hidden = tab !== chosen;
  }
  chosen.focus();
  say("");
}

for (const tab of tabs) {
  tab.onclick = () => select(tab);
  tab.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") select(tabs.find((other) => other !== tab));
  };
}

generate();
