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
  return new Map(new URLSearchParams(location.hash.slice(1)));
}

const fragment = (state) => `#${new URLSearchParams(state)}`;

export const linkTo = (state) => pageUrl + fragment(state);

export function writeAddress(state) {
  clearTimeout(timer);
  timer = setTimeout(() => history.replaceState(null, "", fragment(state)), WRITE_DELAY_MS);
}
