// The explorer's state, kept after the # of the address, which browsers never send to a server.
//
// The state is a Map of text. Request fields keep their names. The page's own settings start with
// an underscore, as no parameter can.

import { pageUrl } from "./api.js";

// Browsers refuse a page that rewrites its address as often as a slider moves.
const WRITE_DELAY_MS = 300;
let timer;

export function readAddress() {
  clearTimeout(timer);
  const pairs = new URLSearchParams(location.hash.slice(1));
  // A repeated name keeps all of its values, so that it is refused rather than half read.
  return new Map([...pairs.keys()].map((name) => [name, pairs.getAll(name).join(",")]));
}

const fragment = (state) => `#${new URLSearchParams(state)}`;

export const linkTo = (state) => pageUrl + fragment(state);

export function writeAddress(state) {
  clearTimeout(timer);
  const before = location.hash;
  // An address that the user has entered meanwhile wins, even if the page has yet to hear of it.
  const write = () => location.hash === before && history.replaceState(null, "", fragment(state));
  timer = setTimeout(write, WRITE_DELAY_MS);
}
