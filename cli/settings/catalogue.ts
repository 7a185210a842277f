import { z } from 'zod';

/** One setting, under each of the names that it goes by. */
export interface Setting {
  /** In the schema: `mqttPort`. */
  property: string;
  /** On the command line: `--mqtt-port`. */
  flag: string;
  /** In the TOML file: `mqtt_port`. */
  key: string;
  /** In the environment: `SKERRY_MQTT_PORT`. */
  variable: string;
  kind: 'text' | 'path' | 'number' | 'switch' | 'list';
  /** Stands for the value in the help. A switch has none. */
  placeholder: string | undefined;
  description: string;
  standard: unknown;
}

export const VARIABLE_PREFIX = 'SKERRY_';
export const CONFIG_VARIABLE = `${VARIABLE_PREFIX}CONFIG`;

export function catalogue(schema: z.ZodObject): Setting[] {
  const fields = z.toJSONSchema(schema, { io: 'input' }).properties as Record<string, z.core.JSONSchema.JSONSchema>;
  return Object.entries(fields).map(([property, field]) => {
    const key = property.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
    return {
      property,
      flag: `--${key.replaceAll('_', '-')}`,
      key,
      variable: VARIABLE_PREFIX + key.toUpperCase(),
      kind: kindOf(field),
      placeholder: field.value as string | undefined,
      description: field.description ?? '',
      standard: field.default,
    };
  });
}

function kindOf({ type, value }: z.core.JSONSchema.JSONSchema): Setting['kind'] {
  if (type === 'boolean') return 'switch';
  if (type === 'array') return 'list';
  if (type === 'integer' || type === 'number') return 'number';
  return value === 'DIR' || value === 'FILE' ? 'path' : 'text';
}
