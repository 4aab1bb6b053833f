// Ways to take the current request elsewhere: curl, CSV and a link.

import { linkTo } from "./address.js";
import { call, serviceUrl, trajectoryPath } from "./api.js";
import { element, find, keepingFocus, setText } from "./dom.js";
import { needsKey } from "./key.js";

const status = find("#share-status");

/** Inside single quotes a POSIX shell reads everything literally, up to the next single quote. */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl(path, body) {
  // Escaped in the JSON, a typographic quote or a control character cannot upset a terminal.
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const json = JSON.stringify(body, null, 1).replace(/,\n */g, ", ").replace(/\n */g, "");
  const lines = [
    `curl ${quoted(serviceUrl(path))}`,
    needsKey && '-H "X-API-Key: $PINNPOINT_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(json.replace(/[^ -~]/g, escape))}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

async function download(path, body) {
  try {
    const response = await call(path, { body: { ...body, format: "csv" } });
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: `${body.model}.csv` }).click();
    // The browser reads the file after the click has returned.
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    status.textContent = error.message;
  }
}

async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    status.textContent = `Copied the ${what}.`;
  } catch {
    // Browsers keep the clipboard from pages on plain HTTP, other than on localhost.
    const shown = element("code", {}, text);
    status.replaceChildren("Selected, ready for you to copy: ", shown);
    getSelection().selectAllChildren(shown);
  }
}

export function offerRequests({ state, card }, bodies) {
  const path = trajectoryPath(card.system);
  const commands = bodies.map((body) => curl(path, body)).join("\n\n");
  const button = (body, index) =>
    element(
      "button",
      { type: "button", id: `download-${index}`, className: "primary", onclick: () => download(path, body) },
      bodies.length > 1 ? `CSV of ${body.model}` : "Download CSV",
    );
  setText(find("#curl"), commands);
  setText(status, "");
  keepingFocus(() => find("#downloads").replaceChildren(...bodies.map(button)));
  find("#copy-curl").onclick = () => copy(commands, "command");
  find("#copy-link").onclick = () => copy(linkTo(state), "link");
}
