// How long an answer may take before the page says that it has none.
const patienceMs = 3000;

// A Query keeps asking one route of the debug API, and knows how far its last answer can be trusted.
export class Query {
  #url; // what is wanted, if anything
  #answer; // the last one, with its url and time
  #pending;
  #nextAt = 0;
  #dueAt = 0;
  error;

  constructor(route, intervalMs, onAnswer) {
    Object.assign(this, { route, intervalMs, onAnswer });
  }

  // want says what to ask from now on, or with no parameters that nothing is needed.
  want(parameters) {
    const url = parameters && `debug/fairway/${this.route}?${new URLSearchParams(parameters)}`;
    if (url !== this.#url) {
      this.#pending?.abort();
      this.#url = url;
      this.#pending = undefined;
      this.#nextAt = 0;
      this.#dueAt = Date.now() + patienceMs;
      if (!url) this.#answer = this.error = undefined;
    }
    if (url && !this.#pending && Date.now() >= this.#nextAt) this.#ask(url);
  }

  async #ask(url) {
    const request = (this.#pending = new AbortController());
    let answer, error;
    try {
      const response = await fetch(url, { signal: request.signal });
      if (response.ok) answer = await response.json();
      else if (response.status === 400) answer = { refusal: await response.text() };
      else error = await response.text();
    } catch {
      error = "the fairway dashboard command cannot be reached";
    }
    if (request.signal.aborted) return;
    const now = Date.now();
    if (!error) this.#answer = { url, value: answer, at: new Date(now) };
    this.error = error;
    this.#pending = undefined;
    this.#nextAt = now + (error ? Math.min(this.intervalMs, patienceMs) : this.intervalMs);
    this.#dueAt = this.#nextAt + patienceMs;
    this.onAnswer();
  }

  get stale() {
    return Boolean(this.#url && (this.error || Date.now() > this.#dueAt));
  }

  get answeredAt() {
    return this.#answer?.at;
  }

  // The answer to an earlier question stays for a moment, so that typing does not make the page flicker.
  get value() {
    return this.#answer?.url === this.#url || !this.stale ? this.#answer?.value : undefined;
  }
}
