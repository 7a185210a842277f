/** For events that need nothing done, such as a socket's error, which `close` follows. */
export function ignore(): void {}
