"use strict";
// The page is complete without this script. It adds sorting, filtering and CSV to the table of
// models, and fills in the steps of a long trail as they are opened.
(() => {
  const data = JSON.parse(document.getElementById("trail-data").textContent);
  const { texts, groups, moves } = data;
  const total = data.move.length;

  const decoded = {};
  function figures(name) {
    if (!decoded[name]) {
      const binary = atob(data.figures[name]);
      const bytes = new Uint8Array(binary.length);
      for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
      decoded[name] = binary ? new Float64Array(bytes.buffer) : new Float64Array(total).fill(NaN);
    }
    return decoded[name];
  }

  const applied = (terms, { enters, leaves }) => {
    const leaving = new Set(leaves);
    return terms.filter((term) => !leaving.has(term)).concat(enters);
  };
  const owner = new Uint32Array(total);
  let first = 0;
  groups.forEach((group, i) => {
    group.base = applied(i ? groups[i - 1].base : [], group);
    group.first = first;
    owner.fill(i, first, (first += group.trials));
  });
  const groupOf = (row) => groups[owner[row]];
  const moveOf = (row) => moves[data.move[row]];
  const sizeOf = (row) => groupOf(row).base.length + moveOf(row).enters.length - moveOf(row).leaves.length;
  function formulaOf(row) {
    const group = groupOf(row);
    const terms = applied(group.base, moveOf(row)).map((term) => texts[term]);
    return `${texts[group.response]} ~ ${terms.join(" + ") || "1"}${group.intercept ? "" : " - 1"}`;
  }

  const formats = {};
  function fixed(value, places) {
    formats[places] ??= new Intl.NumberFormat("en", { minimumFractionDigits: places, maximumFractionDigits: places });
    return Number.isFinite(value) ? formats[places].format(value) : "–";
  }
  const pValue = (p) => (p < 1e-300 ? "<1e-300" : p < 0.001 ? p.toExponential(1) : fixed(p, p < 0.01 ? 4 : 3));

  function element(tag, ...children) {
    const node = document.createElement(tag);
    node.append(...children);
    return node;
  }
  function tableRow(words, numbers = []) {
    const cells = numbers.map((text) => Object.assign(element("td", text), { className: "n" }));
    return element("tr", ...words.map((parts) => element("td", ...[parts].flat())), ...cells);
  }
  const code = (text) => element("code", text);

  function completeStep(details) {
    const group = groups.find(({ anchor }) => anchor === details.id);
    const { criterion, made } = details.dataset;
    const score = figures(criterion === "f" ? "bic" : "score");
    const rank = (row) => {
      const { action } = moveOf(row);
      if (criterion !== "f") return criterion === "adj_r2" ? -score[row] : score[row];
      return action === "swap" ? 3 : action === "add" ? figures("p")[row] : 2 - figures("p")[row];
    };
    const chosen = made < 0 ? -1 : group.first + Number(made);
    const rows = Array.from({ length: group.trials }, (_, i) => group.first + i);
    rows.sort((a, b) => (b === chosen) - (a === chosen) || rank(a) - rank(b));
    details.querySelector(".trials tbody")?.replaceChildren(...rows.map((row) => {
      const { action, term, enters, leaves } = moveOf(row);
      const change = [...leaves.flatMap((t) => [" − ", code(texts[t])]), ...enters.flatMap((t) => [" + ", code(texts[t])])];
      const line = tableRow([[`${action} `, code(texts[term])], ["the above", ...change]], [
        data.df[row], fixed(figures("f")[row], 2), pValue(figures("p")[row]),
        fixed(figures("adj_r2")[row], 4), fixed(score[row], criterion === "adj_r2" ? 4 : 2),
      ]);
      line.classList.toggle("chosen", row === chosen);
      return line;
    }));
    const skipped = [];
    for (let i = 0; i < group.skipped.length; i += 2) {
      skipped.push(tableRow([code(texts[group.skipped[i]]), texts[group.skipped[i + 1]]]));
    }
    details.querySelector(".skipped tbody")?.replaceChildren(...skipped);
    details.querySelector(".cut").remove();
  }
  for (const details of document.querySelectorAll("details[data-criterion]")) {
    details.addEventListener("toggle", () => completeStep(details), { once: true });
  }

  const section = document.getElementById("models");
  if (!section) return;
  const PAGE = 100;
  const [body, search, more] = ["tbody", "input", ".more"].map((part) => section.querySelector(part));
  const headings = [...section.querySelectorAll("th")];
  const keys = [null, (row) => row, sizeOf, ...["adj_r2", "aic", "bic"].map((name) => (row) => figures(name)[row])];
  const distinct = [];
  for (let row = 0; row < total; row++) if (data.distinct[row] === "1") distinct.push(row);
  let matching = distinct;
  let shown = Math.max(body.rows.length, PAGE);

  function draw() {
    body.replaceChildren(...matching.slice(0, shown).map((row) => tableRow(
      [code(formulaOf(row)), groupOf(row).source],
      [sizeOf(row), fixed(keys[3](row), 4), fixed(keys[4](row), 1), fixed(keys[5](row), 1)],
    )));
    const filtered = matching.length < distinct.length ? `${fixed(matching.length, 0)} that match, among ` : "";
    section.querySelector(".count").textContent =
      `Showing ${fixed(body.rows.length, 0)} of ${filtered}${fixed(distinct.length, 0)} distinct model${distinct.length > 1 ? "s" : ""}.`;
    more.hidden = shown >= matching.length;
  }

  function matcher(word) {
    const lower = texts.map((text) => text.toLowerCase());
    // "x1" means x1 and not x10, if there is such a term.
    const exact = lower.includes(word);
    const hit = lower.map((text) => (exact ? text === word : text.includes(word)));
    const hits = (terms) => terms.reduce((sum, term) => sum + hit[term], 0);
    const inGroup = groups.map((g) => hits([g.response, ...g.base]) + (!exact && g.source.toLowerCase().includes(word)));
    const inMove = moves.map(({ enters, leaves }) => hits(enters) - hits(leaves));
    return (row) => inGroup[owner[row]] + inMove[data.move[row]] > 0;
  }

  function refresh() {
    matching = distinct;
    for (const word of search.value.toLowerCase().split(/\s+/).filter((w) => /[^-+]/.test(w))) {
      const unwanted = word.startsWith("-");
      const has = matcher(word.slice(unwanted ? 1 : 0));
      matching = matching.filter((row) => has(row) !== unwanted);
    }
    draw();
  }

  function sortBy(column, descending) {
    const values = new Float64Array(total);
    for (const row of distinct) {
      const value = keys[column](row);
      values[row] = Number.isNaN(value) ? Number.MAX_VALUE : descending ? -value : value;
    }
    distinct.sort((a, b) => values[a] - values[b] || a - b);
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
    refresh();
  }

  function download() {
    // A spreadsheet would run a cell that starts like a formula.
    const text = (cell) => `"${cell.replace(/^(?=\s*[-+=@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
    const lines = matching.map((row) => {
      const numbers = keys.slice(2).map((key) => (Number.isNaN(key(row)) ? "" : key(row)));
      return `${text(formulaOf(row))},${text(groupOf(row).source)},${numbers.join()}\r\n`;
    });
    const file = new Blob(["\ufeffmodel,first_tried_in,terms,adj_r2,aic,bic\r\n", lines.join("")], { type: "text/csv" });
    Object.assign(element("a"), { href: URL.createObjectURL(file), download: "models.csv" }).click();
  }

  headings.forEach((heading, column) => {
    if (!keys[column]) return;
    const button = element("button", heading.textContent);
    button.addEventListener("click", () => {
      const current = heading.getAttribute("aria-sort");
      sortBy(column, current ? current === "ascending" : column === 3);
    });
    heading.replaceChildren(button);
  });
  search.addEventListener("input", refresh);
  more.addEventListener("click", () => { shown += 5 * PAGE; draw(); });
  section.querySelector(".download").addEventListener("click", download);
  section.querySelector(".controls").hidden = false;
  sortBy(data.mixed ? 1 : 3, !data.mixed);
})();
