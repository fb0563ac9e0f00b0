// Shows the trials that trials.py packed. Users' and models' text is only ever set as textContent.
"use strict";
const PAGE = 200;

function add(parent, tag, text = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  return parent.appendChild(element);
}

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const lines = (await new Response(stream).text()).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

// A prompt is stored as a change to the previous one of its chain; see Record.prompt_blocks.
function promptOf(trial, chain) {
  let blocks = [];
  for (const each of chain) {
    if (each.prompt) {
      const [kept, moved, added] = each.prompt;
      blocks = blocks.slice(0, kept).concat(moved ? blocks.slice(...moved) : [], added);
    }
    if (each === trial) break;
  }
  return blocks.join("\n");
}

function headline(trial) {
  const missed = trial.miss && `missed (${trial.miss.replace("_", " ")})`;
  const parts = [`Trial ${trial.trial}: ${missed || `answered ${trial.response}`}`];
  if ("reward" in trial) parts.push(`earned ${trial.reward}`);
  if ("answer" in trial) parts.push(`correct answer ${trial.answer}`);
  return parts.join(", ");
}

function describe(row, trial, chain) {
  const [tokensIn, tokensOut, cost] = trial.usage || [];
  const price = cost === null ? "cost unknown" : `$${cost?.toFixed(6)}`;
  const fields = {
    "Item": trial.item,
    "Condition": trial.condition,
    "Prompt": trial.prompt ? promptOf(trial, chain) : "(this subject reads no prompt)",
    "Answer begun with": trial.prefill,
    "Reasoning": trial.reasoning,
    "Reply": trial.text,
    "Drawn from": trial.percents?.map((p, i) => `${trial.options[i]}: ${p}%`).join(", "),
    "Used": trial.usage && `${tokensIn} tokens in, ${tokensOut} out, ${price}`,
  };
  const list = add(row, "dl");
  for (const [name, text] of Object.entries(fields).filter(([, text]) => text)) {
    add(list, "dt", name);
    add(list, "dd", text);
  }
}

function showPage(list, chain, ordered, start) {
  for (const trial of ordered.slice(start, start + PAGE)) {
    const row = add(list, "details");
    row.classList.toggle("missed", "miss" in trial);
    add(row, "summary", headline(trial));
    row.addEventListener("toggle", () => describe(row, trial, chain), { once: true });
  }
  if (ordered.length > start + PAGE) {
    const more = add(list, "button", "More trials");
    more.onclick = () => {
      more.remove();
      showPage(list, chain, ordered, start + PAGE);
    };
  }
}

async function openReader(reader) {
  const participants = new Map();
  for (const trial of await unpack(reader.dataset.trials)) {
    if (!participants.has(trial.participant)) participants.set(trial.participant, new Map());
    const chains = participants.get(trial.participant);
    if (!chains.has(trial.chain)) chains.set(trial.chain, []);
    chains.get(trial.chain).push(trial);
  }
  const [who, which] = reader.querySelectorAll("select");
  const list = reader.querySelector(".list");
  for (const number of participants.keys()) add(who, "option", number);
  which.onchange = () => {
    const chain = participants.get(Number(who.value)).get(Number(which.value));
    list.replaceChildren();
    showPage(list, chain, [...chain].sort((a, b) => a.trial - b.trial), 0);
  };
  who.onchange = () => {
    which.replaceChildren();
    for (const [number, chain] of participants.get(Number(who.value))) {
      const isAlike = chain[0].condition && chain.every((t) => t.condition === chain[0].condition);
      add(which, "option", isAlike ? `${number}: ${chain[0].condition}` : number).value = number;
    }
    which.onchange();
  };
  who.onchange();
}

for (const reader of document.querySelectorAll("details.trials")) {
  reader.addEventListener("toggle", () => openReader(reader), { once: true });
}
for (const link of document.querySelectorAll('a[href^="#run-"]')) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}
