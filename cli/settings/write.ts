import { homedir } from 'node:os';
import { stringify } from 'smol-toml';
import type { Program } from '../../wire/http/operator.ts';
import { catalogue, type Setting } from './catalogue.ts';
import { SCHEMAS } from './schemas.ts';

/**
 * A config file with every setting of the program. Those in `values` are set, and come first.
 * The others are comments that show the default, or else the kind of value.
 */
export function formatConfig(program: Program, values: Record<string, unknown>): string {
  const settings = catalogue(SCHEMAS[program]);
  const given = settings.filter(({ property }) => values[property] !== undefined);
  const others = settings.filter((setting) => setting.kind !== 'tables' && !given.includes(setting));
  const tables = settings.filter(({ kind }) => kind === 'tables');
  const paragraphs = [
    [
      comment(`Settings for "skerry ${program} --config ${program}.toml". Flags and SKERRY_* variables beat them.`),
      comment("A relative path starts at this file's directory. Put a Windows path in single quotes: 'C:\\skerry'."),
      `program = "${program}"`,
    ],
    ...given.map((setting) => [describe(setting), assign(setting, values[setting.property])]),
    [comment('To set one of the following, remove its "#". Each has its default, or in capitals what it takes.')],
    ...others.map((setting) => [describe(setting), `#${exampleOf(setting)}`]),
    ...(tables.length > 0 ? [[comment('Tables come last, since TOML puts every key below a header into it.')]] : []),
    ...tables.map((table) => [
      describe(table),
      comment(`Its keys: ${table.fields.map(({ key }) => key).join(', ')}`),
      `#${table.header}`,
    ]),
  ];
  return `${paragraphs.map((lines) => lines.join('\n')).join('\n\n')}\n`;
}

function comment(text: string): string {
  return `# ${text}`;
}

/** The descriptions are those of the flags, where a switch that is on by default has the form that turns it off. */
function describe({ description, standard }: Setting): string {
  const text = standard === true ? `with false, ${description}` : description.replace(' (may be repeated)', '');
  return comment(text.charAt(0).toUpperCase() + text.slice(1));
}

function assign({ key }: Setting, value: unknown): string {
  return stringify({ [key]: value }).trimEnd();
}

function exampleOf(setting: Setting): string {
  const { key, kind, placeholder, standard } = setting;
  // The default directory is in the home of whoever runs the program, who may not be the one who writes this.
  if (kind === 'path' && typeof standard === 'string') return assign(setting, standard.replace(homedir(), '~'));
  if (standard !== undefined) return assign(setting, standard);
  if (kind === 'number') return `${key} = ${placeholder}`;
  return assign(setting, kind === 'list' ? [placeholder] : placeholder);
}
