import { z } from 'zod';

type Field = z.core.JSONSchema.JSONSchema;

/** One setting, or one key of a table, under each of the names that it goes by. */
export interface Setting {
  /** In the schema: `mqttPort`. */
  property: string;
  /** On the command line: `--mqtt-port`. Tables are not offered there. */
  flag: string;
  /** In the TOML file: `mqtt_port`. */
  key: string;
  /** In the environment: `SKERRY_MQTT_PORT`. */
  variable: string;
  kind: 'text' | 'path' | 'number' | 'switch' | 'list' | 'tables';
  /** Stands for the value in the help. A switch has none. */
  placeholder: string | undefined;
  description: string;
  /** The default. An empty list counts as none. */
  standard: unknown;
  /** From `secret: true` in the schema's meta: no error shows the value. */
  secret: boolean;
  /** What begins one of its tables: `[[routes]]`, or for those that go by name `[lanes.NAME]`. */
  header: string;
  named: boolean;
  /** The keys that each of its tables may have. */
  fields: Setting[];
}

export const VARIABLE_PREFIX = 'SKERRY_';
export const CONFIG_VARIABLE = `${VARIABLE_PREFIX}CONFIG`;

export function catalogue(schema: z.ZodObject): Setting[] {
  return settingsOf(z.toJSONSchema(schema, { io: 'input' }));
}

function settingsOf({ properties }: Field): Setting[] {
  return Object.entries(properties as Record<string, Field>).map(([property, field]) => {
    const key = property.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
    const kind = kindOf(field);
    const named = field.type === 'object';
    return {
      property,
      flag: `--${key.replaceAll('_', '-')}`,
      key,
      variable: VARIABLE_PREFIX + key.toUpperCase(),
      kind,
      placeholder: field.value as string | undefined,
      description: field.description ?? '',
      standard:
        kind === 'tables' || (Array.isArray(field.default) && field.default.length === 0) ? undefined : field.default,
      secret: field.secret === true,
      header: named ? `[${key}.NAME]` : `[[${key}]]`,
      named,
      fields: kind === 'tables' ? settingsOf((named ? field.additionalProperties : field.items) as Field) : [],
    };
  });
}

function kindOf({ type, value, items }: Field): Setting['kind'] {
  if (type === 'boolean') return 'switch';
  if (type === 'object') return 'tables';
  if (type === 'array') return (items as Field).type === 'object' ? 'tables' : 'list';
  if (type === 'integer' || type === 'number') return 'number';
  return namesPath(value) ? 'path' : 'text';
}

export function namesPath(placeholder: unknown): boolean {
  return placeholder === 'DIR' || placeholder === 'FILE';
}
