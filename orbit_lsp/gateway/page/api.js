// Talks to the gateway. A pass is kept in the page's storage: a cookie would reach every port.

export class SignedOut extends Error {}

/** The run that an approval link opened in this tab. */
export const guestRun = () => sessionStorage.getItem("run");
export const pass = () => sessionStorage.getItem("pass") ?? localStorage.getItem("pass");

/** With a body, it is a POST. */
export async function call(path, body) {
  const response = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${pass() ?? ""}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  const message = reply.error?.message ?? `The gateway answered ${response.status}.`;
  throw response.status === 401 ? new SignedOut(message) : new Error(message);
}

export async function signIn(secret) {
  const granted = await call("sign-in", { secret });
  sessionStorage.clear();
  (granted.run ? sessionStorage : localStorage).setItem("pass", granted.pass);
  if (granted.run) sessionStorage.setItem("run", granted.run);
}

export function signOut() {
  (guestRun() ? sessionStorage : localStorage).clear();
}

/** Starts or steers a run, and then shows it. */
export async function act(path, body = {}) {
  const { id } = await call(path, body);
  const place = `#run=${id}`;
  if (location.hash === place) dispatchEvent(new Event("acted"));
  else location.hash = place;
}
