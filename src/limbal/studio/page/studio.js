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
  if (!response.ok) throw Object.assign(new Error(answer.error), answer);
  return answer;
}
const ask = (route, values) => post(route, JSON.stringify(values), "application/json");

// An eye remembers the request that opened it, since the server holds only those that were used last.
const remembering = async (request) => ({ ...(await request()), request });
const generated = (values) => remembering(() => ask("generate", values));

async function uploaded(file) {
  const limit = Number(document.body.dataset.largestUpload);
  if (file.size > limit) throw new Error(`${file.name}: the file is above the limit of ${limit / 1e6} MB`);
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name}: cannot be read`);
  });
  return remembering(() => post(`upload?name=${encodeURIComponent(file.name)}`, bytes, "application/octet-stream"));
}

async function askAbout(eyes, route, values) {
  try {
    return await ask(route, values());
  } catch (error) {
    if (!error.expired) throw error;
    for (const eye of eyes) eye.key = (await eye.request()).key;
    return ask(route, values());
  }
}

// Each picture has one request on its way at most, and of those waiting only the newest is kept. So answers arrive in
// the order asked, and a dragged slider builds up no queue. A job is given a test of whether it is still the newest.
function lane(picture) {
  let waiting = null;
  async function work() {
    let succeeded;
    picture.ariaBusy = "true";
    while (waiting) {
      const job = waiting;
      [waiting, succeeded] = [null, true];
      await job(() => !waiting).catch((error) => {
        succeeded = false;
        if (!waiting) say(error.message);
      });
    }
    [picture.ariaBusy, add.busy] = ["false", null];
    return succeeded;
  }
  function add(job) {
    waiting = job;
    add.busy ??= work(); // until the lane is empty, a promise of whether its last job succeeded
  }
  return add;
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
  const limits = [];
  for (const cell of all("[data-metric]")) {
    const name = cell.dataset.metric;
    const label = cell.previousElementSibling.textContent.split(",")[0];
    judge(cell, name in failures ? false : null, quality[name] === null ? "–" : fixed(quality[name], 1));
    const limit = quality[name] === null ? "cannot be measured" : `should be ${failures[name]}`;
    if (name in failures) limits.push(`${label} ${limit}.`);
  }
  const verdict = limits.length ? `fails ${limits.length} of ${Object.keys(quality).length}` : "passes";
  judge($("#quality-verdict"), !limits.length, `The result ${verdict}`);
  $("#limits").textContent = limits.join(" ");
}

// The edit tab. A slider that has been moved is a target. The others show what the result measures.

const sliders = all("#sliders input");
const [opening, editing] = [lane($("#original")), lane($("#result"))];
const RIVALS = { pupil_ratio: "pupil_radius", pupil_radius: "pupil_ratio" };
let source, result;
let targets = {};
let downloading = false;

const fileName = () => `${source.name.replace(/\.\w+$/, "").replace(/\s+/g, "-")}${result.changed ? "-edited" : ""}.png`;

function drawSliders() {
  for (const slider of sliders) {
    const row = slider.parentElement;
    const pinned = slider.id in targets;
    const value = targets[slider.id] ?? result.measured[slider.id] ?? 0;
    slider.value = value;
    slider.ariaValueText = row.querySelector(".value").textContent = fixed(value, slider.step < 1 ? 1 : 0) + slider.dataset.unit;
    row.classList.toggle("pinned", pinned);
    row.querySelector(".release").hidden = !pinned;
  }
}

// The slider that was moved keeps its range, or it would slip under the pointer.
function showResult(answer, reached, moved) {
  result = { ...answer, targets: reached };
  for (const slider of sliders) if (slider !== moved) [slider.min, slider.max] = answer.ranges[slider.id];
  const changes = Object.keys(reached).map((name) => {
    const value = answer.measured[name];
    return `${name.replace("_", " ")} ${value === undefined ? reached[name] : fixed(value, 1)}`;
  });
  $("#result-name").textContent = changes.join(", ") || "move a slider";
  Object.assign($("#download"), { href: answer.image, download: fileName() });
  draw("result", answer);
  drawGauge("identity", answer);
  drawQuality(answer);
  drawSliders();
}

function aim(wanted, moved) {
  const eye = source;
  targets = wanted;
  drawSliders();
  editing(async (isNewest) => {
    try {
      const answer = await askAbout([eye], "edit", () => ({ key: eye.key, targets: wanted }));
      if (eye === source) showResult(answer, wanted, moved);
    } catch (error) {
      if (eye !== source || !isNewest()) return;
      targets = result.targets;
      drawSliders();
      throw error;
    }
  });
}

function open(request, seed = "") {
  say("");
  opening(async (isNewest) => {
    const answer = await request();
    if (!isNewest()) return;
    [source, targets] = [answer, {}];
    for (const slider of sliders) {
      slider.disabled = slider.id in source.unavailable;
      slider.nextElementSibling.textContent = source.unavailable[slider.id] ?? "";
    }
    if (seed === "" || !$("#seed").value) $("#seed").value = seed;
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
const chosenSeed = () => ($("#seed").validity.valid && $("#seed").valueAsNumber) || 0;
const pending = () => opening.busy ?? editing.busy;

function retarget(wanted, moved) {
  say("");
  aim(wanted, moved);
}

function generate() {
  const values = { decoder: $("#decoder").value, seed: chosenSeed() };
  open(() => generated(values), values.seed);
}

// Whether the result has caught up with the controls. If it could not, the page has said why.
async function settled() {
  while (pending()) if (!(await pending())) return false;
  return true;
}

for (const slider of sliders) {
  slider.oninput = () => retarget({ ...without(RIVALS[slider.id]), [slider.id]: slider.valueAsNumber }, slider);
  slider.parentElement.querySelector(".release").onclick = () => {
    slider.focus();
    retarget(without(slider.id));
  };
}
$("#reset").onclick = () => retarget({});
$("#decoder").onchange = () => $("#generate").requestSubmit();
$("#generate").onsubmit = (event) => {
  event.preventDefault();
  generate();
};
$("#random").onclick = () => {
  $("#seed").value = anySeed();
  generate();
};
$("#download").onclick = async (event) => {
  if (!pending()) return;
  event.preventDefault();
  if (downloading) return;
  downloading = true;
  if (await settled()) $("#download").click();
  downloading = false;
};
$("#send").onclick = async () => {
  if (!(await settled())) return;
  const original = source;
  const bytes = Uint8Array.from(atob(result.image.split(",")[1]), (character) => character.charCodeAt(0));
  const file = new File([bytes], fileName());
  select($("#compare-tab"));
  fill("reference", async () => original);
  fill("probe", () => uploaded(file));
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
      const { reference, probe } = pair;
      const keys = () => ({ reference: reference.key, probe: probe.key });
      const comparison = await askAbout([reference, probe], "compare", keys);
      if (isNewest()) showComparison(comparison);
    });
  });
}

for (const button of all(".examples button")) {
  button.onclick = () => {
    const seed = chosenSeed();
    const probe = { seed: seed + ("stranger" in button.dataset), capture: 1, gaze: Number(button.dataset.gaze) };
    fill("reference", () => generated({ decoder: "eye", seed }));
    fill("probe", () => generated({ decoder: "eye", ...probe }));
  };
}

// Files, chosen or dropped

function take(zone, file) {
  if (!file) return;
  if (zone.id === "edit") open(() => uploaded(file));
  else fill(zone.id.replace("-side", ""), () => uploaded(file));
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
  const { files, items } = event.dataTransfer;
  const folder = [...items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
  event.preventDefault();
  highlight(null);
  if (folder) say(`${folder.name}: this is a folder; drop an image from it`);
  else if (files.length > 1 && $("#edit").hidden) all("#compare [data-drop]").forEach((zone, i) => take(zone, files[i]));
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
