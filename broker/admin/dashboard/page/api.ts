import { sentence } from './format.ts';

export type Query = Record<string, string>;

/** An answer other than 200. Any other error means that there was no answer. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  get needsLogin(): boolean {
    return this.status === 401 || this.status === 403;
  }
}

/** The answer may still come. A request also waits while the browser prompts for a login. */
export class Late extends Error {}

/** Relative to the page, which a proxy may serve under any path. Empty parameters are left out. */
export async function request(page: string, query: Query, signal: AbortSignal): Promise<Response> {
  const url = new URL(`api/${page}`, location.href);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const response = await fetch(url, { signal });
  if (response.ok) return response;
  // A proxy's own errors are not JSON.
  const { error } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, error ?? `the answer was HTTP ${response.status}`);
}

/** The data of each server-sent event. EventSource would not tell why it was refused. */
export async function* eventsOf<Data>(response: Response): AsyncIterable<Data> {
  const reader = (response.body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (unfinished + read.value).split('\n');
    unfinished = lines.pop() as string;
    for (const line of lines) if (line.startsWith('data:')) yield JSON.parse(line.slice('data:'.length));
  }
}

export function explain(error: unknown): string {
  return error instanceof Refusal ? sentence(error.message) : 'There is no answer. Trying again.';
}
