// Shows the page that the address names, and keeps it fresh.

import { readBroker } from "./broker.js";
import { byID, html, replace, update } from "./dom.js";
import { age } from "./format.js";
import { busPage } from "./pages/bus.js";
import { doctorPage } from "./pages/doctor.js";
import { connectionsPage, processesPage, queuesPage, subscriptionsPage, topicPage, topicsPage } from "./pages/lists.js";
import { flowPage, overviewPage } from "./pages/overview.js";
import { queuePage } from "./pages/queue.js";
import { sendPage } from "./pages/send.js";
import { tracePage } from "./pages/trace.js";
import { announce, badge, remark } from "./widgets.js";

const refreshInterval = 2000;
/** The console rests this many times as long as a refresh took, to spare a busy broker. */
const restFactor = 4;
const longestRest = 15_000;

/** @type {Map<string, (parameters: URLSearchParams) => View>} */
const pages = new Map(Object.entries({
  "": overviewPage,
  flow: flowPage,
  queues: queuesPage,
  queue: queuePage,
  topics: topicsPage,
  topic: topicPage,
  subscriptions: subscriptionsPage,
  processes: processesPage,
  connections: connectionsPage,
  send: sendPage,
  trace: tracePage,
  doctor: doctorPage,
  bus: busPage,
}));

/** @type {View} */
let view;
let timer = 0;

function open() {
  const [, name = "", query] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  view = pages.get(name)?.(new URLSearchParams(query)) ?? { title: "No such page", content: remark("Pick one from the list of pages.") };
  document.title = `${view.title} · Tidings`;
  replace(byID("title"), view.title);
  replace(byID("actions"), view.actions);
  replace(byID("page"), view.content);
  replace(byID("problem"));
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${view.section ?? name}` ? "page" : null;
  }
  document.querySelector("dialog")?.close();
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const [shown, began] = [view, performance.now()];
  const problem = await read(shown).catch((error) => error.message);
  if (shown !== view) return;
  update(byID("problem"), problem);
  clearTimeout(timer);
  timer = setTimeout(refresh, Math.min(Math.max(refreshInterval, restFactor * (performance.now() - began)), longestRest));
}

/** Returns what is wrong with the broker, if anything is. @param {View} shown */
async function read(shown) {
  const { problem, damage, started, user, version, engine, node } = await readBroker().catch((error) => {
    update(byID("broker"), badge("Unreachable", "error"));
    throw error;
  });
  byID("bus").hidden = !engine;
  update(byID("broker"),
    problem ? badge("Not ready", "error") : badge("Ready", "good"),
    [engine && `Engine ${engine} on ${node ?? "no node"}`, `Up ${age(started)}`, user && `Logged in as ${user}`, `Version ${version}`]
      .map((line) => line && html("small", {}, line)));
  await shown.refresh?.();
  return problem ?? damage;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && !document.activeElement?.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
  }
}

addEventListener("hashchange", () => {
  open();
  byID("title").focus();
});
addEventListener("keydown", focusSearch);
// This shows why a button's request failed, where no form does.
addEventListener("unhandledrejection", ({ reason }) => announce(reason.message));
document.addEventListener("visibilitychange", refresh);
byID("skip").addEventListener("click", () => byID("title").focus());
byID("theme").addEventListener("click", switchTheme);
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
open();
