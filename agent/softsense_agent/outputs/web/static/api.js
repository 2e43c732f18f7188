// Requests to the agent.

// Not the page's own address: that may hold a login, which fetch refuses.
const BASE = location.origin + location.pathname;

export async function ask(path, patience, body) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), patience);
  const posting = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  try {
    const response = await fetch(new URL(path, BASE), { signal: abort.signal, ...posting });
    if (response.headers.get("Content-Type") === "application/json") return await response.json();
    throw new RangeError(await response.text());
  } catch (error) {
    throw error instanceof RangeError ? error : new Error("The agent did not answer.");
  } finally {
    clearTimeout(timer);
  }
}
