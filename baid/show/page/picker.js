"use strict";
// Users' text enters the page only as text nodes.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const rounded = (number, digits) => Number(number.toPrecision(digits));

function control(seen) {
  if (seen.covered) return Object.assign(element("input"), { type: "number", step: "any", value: rounded(seen.start, 4) });
  const select = element("select", ...seen.values.map((value) => element("option", value)));
  select.selectedIndex = seen.start;
  return select;
}

// The outputs of a tree for the inputs x, as baid/analysis/trees.py works them out.
function outputs({ scales, nodes, bounds }, x) {
  const held = (value, { low, high }) => Math.min(Math.max(value, low), high);
  const logarithm = (value, { origin, unit }) => Math.asinh((value - origin) / unit);
  const features = [
    ...scales.map((scale, i) => (held(x[i], scale) - scale.centre) / scale.spread),
    ...scales.map((scale, i) => logarithm(held(x[i], scale), scale) - logarithm(scale.centre, scale)),
  ];
  const polynomials = ({ terms, weights }) => {
    const products = terms.map((term) => term.reduce((product, i) => product * features[i], 1));
    return weights[0].map((_, j) => products.reduce((sum, product, i) => sum + product * weights[i][j], 0));
  };
  const highest = (scores) => scores.indexOf(Math.max(...scores));
  let node = nodes[0];
  while (node.children.length) {
    node = nodes[node.children[node.terms ? highest(polynomials(node)) : Number(x[node.input] > node.at)]];
  }
  const y = polynomials(node).map((value) => held(bounds.whole ? Math.round(value) : value, bounds));
  const spent = y.reduce((sum, value) => sum + value);
  return bounds.total && spent > bounds.total ? y.map((value) => (value * bounds.total) / spent) : y;
}

function treeAdvice({ observes, options, items, tree }, x) {
  const outside = observes.findIndex(({ covered }, i) => covered && !(covered[0] <= x[i] && x[i] <= covered[1]));
  if (outside >= 0) {
    const { low, high } = tree.scales[outside];
    return [`Enter a value of ${observes[outside].name} from ${rounded(low, 3)} to ${rounded(high, 3)}.`];
  }
  const y = outputs(tree, x);
  const parts = (items ?? []).map((item, i) => (tree.bounds.whole ? item : `${item} ${rounded(y[i], 4)}`));
  const amounts = items ? parts.filter((_, i) => y[i] > 0).join(", ") || "nothing" : String(rounded(y[0], 4));
  return ["Choose ", element("strong", options ? options[y[0]] : amounts), "."];
}

function tableAdvice(policy, at) {
  const row = policy.rows
    ? policy.rows.findIndex((cells) => cells.every((cell, i) => cell === at[i]))
    : at.reduce((sum, cell, i) => sum * policy.observes[i].values.length + cell, 0);
  if (row < 0) return ["This situation is too unlikely to be in the report. Ask the solution itself."];
  const unexpected = policy.reachable && !policy.reachable[row];
  const caveat = unexpected ? " This situation does not arise if she follows the advice." : "";
  return ["Choose ", element("strong", policy.options[policy.picks[row]]), "." + caveat];
}

const picker = document.getElementById("picker");
for (const policy of JSON.parse(document.getElementById("policies").textContent)) {
  const inputs = policy.observes.map(control);
  const labels = policy.observes.map((seen, i) => element("label", seen.name, inputs[i]));
  const output = element("output");
  const box = element("fieldset", element("legend", policy.decision), ...labels, output);
  const entered = () => inputs.map((input) => input.selectedIndex ?? input.valueAsNumber);
  const update = () => output.replaceChildren(...(policy.tree ? treeAdvice : tableAdvice)(policy, entered()));
  box.addEventListener("input", update);
  update();
  picker.append(box);
  picker.hidden = false;
}
