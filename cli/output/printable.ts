const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** For text that clients choose, such as their ids. What would steer a terminal or break a line is written as in JSON. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** JSON keeps its meaning, and needs this because `JSON.stringify` escapes only the controls below the space. */
export function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n');
}
